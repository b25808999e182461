import type { EventName } from "../messages/event-names.ts";
import type { FileRef, Selector } from "../records/catalog.ts";

export const streams = {
  work: "hallpass-work",
  deadLetters: "hallpass-dead-letters",
  reports: "hallpass-reports",
  events: "hallpass-events",
  runtimeReports: "hallpass-runtime-reports",
  runtimeEvents: "hallpass-runtime-events",
  /** The streams behind the key-value buckets. */
  catalog: "KV_hallpass-catalog",
  state: "KV_hallpass-state",
} as const;

export const catalogBucket = "hallpass-catalog";
export const stateBucket = "hallpass-state";

export const subjects = {
  work: "hallpass.work.>",
  uploads: "hallpass.work.uploads.>",
  /** Where MinIO, or anything else that speaks S3's event format, sends its notifications. */
  s3Events: "hallpass.work.uploads.s3",
  hints: "hallpass.work.uploads.hint",
  images: "hallpass.work.images",
  verdicts: "hallpass.work.verdicts",
  exports: "hallpass.work.exports",
  revocations: "hallpass.work.revocations",
  rollouts: "hallpass.work.rollouts",
  /** Clusters and sources have DNS labels for names, which are safe as tokens. Either token may be a wildcard. */
  reports: (cluster: string, kind: string) => `hallpass.reports.${cluster}.${kind}`,
  /** `scope` is the source or the cluster that the event is about, or `fleet`. */
  events: (name: EventName | "*", scope: string) => `hallpass.events.${name}.${scope}`,
  runtimeReports: (cluster: string) => `hallpass.runtime-reports.${cluster}`,
  runtimeEvents: (cluster: string) => `hallpass.runtime-events.${cluster}`,
  tick: (fn: string) => `hallpass.work.ticks.${fn}`,
  deadLetters: (fn: string) => `hallpass.dead.${fn}`,
  /** Where a key is stored. */
  catalogStore: (key: string) => `$KV.${catalogBucket}.${key}`,
  /** Where the server repeats each write to a key, for clusters to hear. */
  catalogUpdates: (key: string) => `hallpass.catalog.${key}`,
  /** For one cluster, or for all. No key of the catalog starts with `previews`, and no stream keeps these two. */
  previewQuestions: (cluster?: string) => `hallpass.catalog.previews${cluster === undefined ? "" : `.${cluster}`}`,
  previewAnswers: (cluster: string) => `hallpass.previews.${cluster}`,
  stateStore: (key: string) => `$KV.${stateBucket}.${key}`,
  /** Where clusters read stored values. */
  catalogRead: directRead(streams.catalog),
} as const;

/** Reading a stream here needs no consumer, so the reader can create nothing on the server. */
export function directRead(stream: string): string {
  return `$JS.API.DIRECT.GET.${stream}`;
}

export function inboxPrefix(cluster: string): string {
  return `_INBOX_${encodeToken(cluster)}`;
}

/** Each folder is a token, so that `dir/*` is one wildcard subject. */
export function fileKey({ source, path }: FileRef): string {
  return ["files", ...[source, ...path.split("/")].map(encodeToken)].join(".");
}

/** Matches the keys of the files that a selector names. */
export function fileFilter(selector: Selector): string {
  return selector.below ? fileKey(selector).replace(/=$/, ">") : fileKey(selector);
}

/** The file that a key is for, if it is the key of one. */
export function fileOfKey(key: string): FileRef | undefined {
  const [, source = "", ...segments] = key.split(".").map(decodeToken);
  const file = { source, path: segments.join("/") };
  return fileKey(file) === key ? file : undefined;
}

/** Any text as one token of a subject or a key: other bytes become `=XX`, and the empty string is `=`. */
export function encodeToken(text: string): string {
  const encode = (run: string) => Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "=$&");
  return text.replace(/[^A-Za-z0-9_-]+/g, encode) || "=";
}

function decodeToken(token: string): string {
  if (token === "=") return "";
  return token.replace(/(=[0-9A-F]{2})+/g, (run) => Buffer.from(run.replaceAll("=", ""), "hex").toString());
}
