import type { EventName } from "../../schemas/messages/event-names.ts";
import { type EventHeader, eventType } from "../../schemas/messages/events.ts";
import type { Entry, FileRef } from "../../schemas/records/catalog.ts";
import type { Revocation } from "../../schemas/records/revocation.ts";
import type { SpentSignature } from "../../schemas/records/signatures.ts";
import { sha256 } from "../catalog/keys.ts";
import { fileId } from "../catalog/paths.ts";

/** The archive's top folders, and the events in each. The rest say nothing that these do not. */
export const topFolders = {
  decisions: ["admitted", "denied", "static", "connection", "break-glass"],
  changes: [
    "published",
    "refused",
    "removed",
    "revoked",
    "lifted",
    "promoted",
    "halted",
    "undone",
    "restored",
    "released",
  ],
  holdings: ["holdings"],
  runtime: ["runtime-batch"],
} as const satisfies Record<string, readonly (EventName | "runtime-batch")[]>;

export const revocationsFolder = "revocations/";
export const rolloutsFolder = "rollouts/";
const signaturesFolder = "signatures/";

/** What the pipeline keeps there for itself, beside the audit trail. */
export const stateFolders = [revocationsFolder, rolloutsFolder, signaturesFolder];

/** No cluster's name has an underscore. */
const noCluster = "_fleet";

/** What the names of an event's objects start with. A repeat of it has the same, and so can be found. */
export function minuteOf({ type, time, source }: Pick<EventHeader, "type" | "time" | "source">): string | undefined {
  const [topFolder] =
    Object.entries(topFolders).find(([, names]) => names.some((name) => eventType(name) === type)) ?? [];
  const [, cluster = noCluster] = /^\/clusters\/([a-z0-9-]+)$/.exec(source) ?? [];
  return (
    topFolder && `${topFolder}/date=${time.slice(0, 10)}/cluster=${cluster}/${time.slice(11, 13)}${time.slice(14, 16)}`
  );
}

export function objectPath(minute: string, part: number): string {
  return `${minute}-${part}.jsonl.gz`;
}

export interface ArchivedObject {
  path: string;
  cluster: string;
  /** The start of its minute. */
  time: number;
}

export function objectAt(path: string): ArchivedObject | undefined {
  const [, date, cluster, hour, minute] =
    /^\w+\/date=([\d-]{10})\/cluster=([\w-]+)\/(\d\d)(\d\d)-\d+\.jsonl\.gz$/.exec(path) ?? [];
  return cluster ? { path, cluster, time: Date.parse(`${date}T${hour}:${minute}Z`) } : undefined;
}

/** A name can be too long for a file's. */
export function revocationFolder(target: string): string {
  return `${revocationsFolder}${sha256(target).slice(0, 32)}/`;
}

export function revocationPath({ target, generation }: Revocation): string {
  return `${revocationFolder(target)}${generation}.json`;
}

export function fileHash(file: FileRef): string {
  return sha256(fileId(file)).slice(0, 32);
}

export function signatureFolder(id: string): string {
  return `${signaturesFolder}${id}/`;
}

/** The name says it all, so that a listing is enough to know. */
export function spentSignaturePath({ id, file }: SpentSignature): string {
  return `${signatureFolder(id)}${file}.json`;
}

export function rolloutFolder(file: FileRef): string {
  return `${rolloutsFolder}${fileHash(file)}/`;
}

/** The name says whether there is anything to restore, so that a listing is enough to know. */
export function keptEntryPath(entry: Entry, isLive: boolean): string {
  return `${rolloutFolder(entry)}${entry.generation}${isLive ? "" : "-ended"}.json`;
}

export function keptEntryAt(path: string) {
  const [, folder, generation, ended] = /^(\w+\/\w+\/)(\d+)(-ended)?\.json$/.exec(path) ?? [];
  return folder === undefined ? undefined : { path, folder, generation: Number(generation), isLive: !ended };
}
