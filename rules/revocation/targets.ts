import type { Entry, FileRef } from "../../schemas/records/catalog.ts";
import type { StatusReport } from "../../schemas/records/reports.ts";
import { imageDigest } from "../../schemas/records/revocation.ts";
import { eachVersionOf, versionsIn } from "../catalog/candidates.ts";
import { fileId } from "../catalog/paths.ts";
import { allowlistNames, policyNames } from "../sync/content.ts";
import { unique } from "../text/order.ts";
import { printable, quoted } from "../text/printable.ts";
import { shellWord } from "../text/shell.ts";

// A revocation names an allowlist or an image. These tell what else an operator's words may name.

/** Those in force, and those of a version that was refused or removed, which a cluster may still have. */
export function revocableNames(entry: Entry): string[] {
  const [versions, policies] = [eachVersionOf(entry), eachVersionOf(entry).flatMap(policyNames)];
  const others = [...(entry.refusal?.names ?? []), ...(entry.content ? [] : (entry.removal?.names ?? []))];
  return unique([...versions.flatMap(allowlistNames), ...others.filter((name) => !policies.includes(name))]);
}

export function hasHash(entry: Entry, hex: string): boolean {
  const uploads = [...versionsIn(entry).map(({ upload }) => upload), entry.undone, entry.refusal?.upload];
  return uploads.some((upload) => upload?.sha256 === hex);
}

export function filesInstalledAs(reports: readonly StatusReport[], hex: string): FileRef[] {
  const files = reports.flatMap(({ files, holds }) => [
    ...files.filter(({ installed }) => installed?.sha256 === hex),
    ...holds.filter(({ sha256 }) => sha256 === hex),
  ]);
  return [...new Map(files.map(({ source, path }) => [fileId({ source, path }), { source, path }])).values()];
}

/** The files that a path may mean: one in a source, with or without its folders, or a longer one such as a URL. */
export function filesAt(given: string, entries: readonly Entry[]): Entry[] {
  const tests = [
    (file: Entry) => file.path === given || fileId(file) === given,
    (file: Entry) => `/${file.path}`.endsWith(`/${given}`) || given.endsWith(`/${file.path}`),
  ];
  return tests.map((test) => entries.filter(test)).find((found) => found.length > 0) ?? [];
}

export interface Mistake {
  /** Completes "X is …". */
  is: string;
  files: Entry[];
}

/** What a target that is no digest names, if it is not an allowlist. */
export function mistakenName(given: string, entries: readonly Entry[]): Mistake | undefined {
  if (entries.some((entry) => revocableNames(entry).includes(given))) return undefined;
  const files = filesAt(given, entries);
  if (files.length > 0) return { is: "a file, and not an allowlist's name", files };
  const policies = entries.filter((entry) => policyNames(entry).includes(given));
  return policies.length > 0
    ? { is: "a tracing policy or a CDI spec, and not an allowlist", files: policies }
    : undefined;
}

export function mistakenHash(files: Entry[]): Mistake | undefined {
  return files.length > 0 ? { is: "the hash of a file, and not an image's digest", files } : undefined;
}

const maxFilesShown = 10;

export function describeMistake(given: string, { is, files }: Mistake, reason: string): string {
  // It is no file's name, so a leading dash must not get `./` before it.
  const option = reason.startsWith("-") ? shellWord(` ${reason}`) : shellWord(reason);
  const remedies = files.slice(0, maxFilesShown).flatMap((file) => {
    const [id, names] = [printable(fileId(file), 1100), revocableNames(file)];
    const commands = names.map((name) => `  hallpass revoke ${shellWord(name)} --reason ${option}`);
    if (policyNames(file).includes(given)) return [`To withdraw it, take it out of ${id}.`];
    return names.length > 0 ? [`To revoke the allowlists of ${id}:`, ...commands] : [`No allowlist is known in ${id}.`];
  });
  const image =
    imageDigest.test(given) && files.some(({ refusal }) => refusal)
      ? [`If an image has this digest too, give it as REPOSITORY@${given}.`]
      : [];
  const rest = files.length > maxFilesShown ? [`${files.length - maxFilesShown} more files match.`] : [];
  return [`Nothing was revoked: ${quoted(given)} is ${is}.`, ...remedies, ...rest, ...image].join("\n");
}

/** Whether an allowlist lists a digest, or the pipeline has verified an index that holds it. */
export function listsDigest(entry: Entry, digest: string): boolean {
  const text = JSON.stringify(versionsIn(entry).map(({ documents, images }) => [documents, images]));
  return text.toLowerCase().includes(digest.slice(-64));
}
