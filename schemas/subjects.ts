import type { FileRef, Selector } from "./catalog.ts";

export const streams = {
  work: "hallpass-work",
  deadLetters: "hallpass-dead-letters",
  /** The stream behind the key-value bucket. */
  catalog: "KV_hallpass-catalog",
} as const;

export const catalogBucket = "hallpass-catalog";

export const subjects = {
  work: "hallpass.work.>",
  uploads: "hallpass.work.uploads.>",
  /** Where MinIO, or anything else that speaks S3's event format, sends its notifications. */
  s3Events: "hallpass.work.uploads.s3",
  hints: "hallpass.work.uploads.hint",
  verdicts: "hallpass.work.verdicts",
  tick: (fn: string) => `hallpass.work.ticks.${fn}`,
  deadLetters: (fn: string) => `hallpass.dead.${fn}`,
  /** Where a key is stored. */
  catalogStore: (key: string) => `$KV.${catalogBucket}.${key}`,
  /** Where the server repeats each write to a key, for clusters to hear. */
  catalogUpdates: (key: string) => `hallpass.catalog.${key}`,
  /** Where clusters read stored values. It needs no consumer, so a cluster can create nothing on the server. */
  catalogRead: `$JS.API.DIRECT.GET.${streams.catalog}`,
} as const;

export function inboxPrefix(cluster: string): string {
  return `_INBOX_${encodeToken(cluster)}`;
}

/** Keys in the catalog, and filters over them. */
export const catalogKeys = {
  keyList: "keys",
  cluster: (name: string) => `clusters.${encodeToken(name)}`,
  indexPart: (source: string, part: number | "*") => `index.${encodeToken(source)}.${part}`,
  file: ({ source, path }: FileRef) => ["files", ...[source, ...path.split("/")].map(encodeToken)].join("."),
  /** Each folder is a token, so that `dir/*` is one wildcard subject. */
  files: (selector: Selector): string =>
    selector.below ? catalogKeys.file(selector).replace(/=$/, ">") : catalogKeys.file(selector),
};

/** The file that a key is for, if it is the key of one. */
export function fileOfKey(key: string): FileRef | undefined {
  const [, source = "", ...segments] = key.split(".").map(decodeToken);
  const file = { source, path: segments.join("/") };
  return catalogKeys.file(file) === key ? file : undefined;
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
