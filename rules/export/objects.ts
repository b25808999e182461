import type { WorkloadAllowlist } from "../../schemas/documents/allowlist.ts";
import { formDecode } from "../../schemas/nats/work.ts";
import type { FileRef } from "../../schemas/records/catalog.ts";
import { sha256 } from "../catalog/keys.ts";

/** An object in an export's bucket. GKE takes a file for one allowlist, so each has its own. */
export interface Copy {
  path: string;
  document: WorkloadAllowlist;
  /** What marks it as ours, and tells its content. No other object is ever changed. */
  labels: Record<string, string>;
}

interface Stored {
  version: string;
  labels: Readonly<Record<string, unknown>>;
}

const label = { source: "hallpass-source", path: "hallpass-path", name: "hallpass-name", hash: "hallpass-sha256" };

/** What the paths of all of a file's copies start with. */
export function exportStem({ source, path }: FileRef): string {
  return `${source}/${path.replace(/\.yaml$/, "")}`;
}

/** A file's first allowlist has the file's path, and each other adds its name. It is YAML, whatever the file was. */
function exportPath(file: FileRef, name: unknown): string {
  return `${exportStem(file)}${name ? `_${name}` : ""}.yaml`;
}

export function copyOf(file: FileRef, document: WorkloadAllowlist, isFirst: boolean): Copy {
  const name = isFirst ? undefined : document.metadata.name;
  const labels = {
    [label.source]: file.source,
    [label.path]: encodeURIComponent(file.path),
    [label.hash]: sha256(JSON.stringify(document)),
    ...(name && { [label.name]: name }),
  };
  return { path: exportPath(file, name), document, labels };
}

/** The file that an object is our copy of. */
export function ownerOf(objectPath: string, labels: Stored["labels"]): FileRef | undefined {
  const file = { source: String(labels[label.source]), path: formDecode(String(labels[label.path])) };
  return exportPath(file, labels[label.name]) === objectPath ? file : undefined;
}

/** The versions of a file's objects, as its record keeps them. */
export function recordedVersion(versions: readonly string[]): string | undefined {
  return versions.join(",") || undefined;
}

export function isRecorded({ version }: Pick<Stored, "version">, recorded: string | undefined): boolean {
  return recorded?.split(",").includes(version) ?? false;
}

/** Anyone who can write to the bucket can copy labels, so the object must also be a version that we recorded. */
export function isUpToDate(copy: Copy, object: Stored | undefined, recorded: string | undefined): boolean {
  if (!object || !isRecorded(object, recorded)) return false;
  return Object.entries(copy.labels).every(([key, value]) => object.labels[key] === value);
}
