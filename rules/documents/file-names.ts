import { limits } from "../../schemas/limits.ts";
import { append } from "../collections/lists.ts";
import { compareText } from "../text/order.ts";

const signatureSuffix = ".sigstore.json";

export function isYamlOrJson(name: string): boolean {
  return /\.(ya?ml|json)$/i.test(name);
}

/** Whether a file in a bucket or a folder is one to read. */
export function isDocumentFile(name: string): boolean {
  return isYamlOrJson(name) && !name.toLowerCase().endsWith(signatureSuffix);
}

export function signatureFileOf(name: string): string {
  return name + signatureSuffix;
}

export function isSignatureFile(name: string): boolean {
  return name.endsWith(signatureSuffix);
}

/** The files that a signature could be for, as `FILE.sigstore.json` or `FILE.ANYTHING.sigstore.json`. */
function signedFilesOf(name: string): string[] {
  if (!isSignatureFile(name)) return [];
  const start = name.lastIndexOf("/") + 1;
  const parts = name.slice(start, -signatureSuffix.length).split(".");
  return parts.map((_, at) => name.slice(0, start) + parts.slice(0, at + 1).join("."));
}

/** The signatures among some paths, in order, by the path of each file that they could be for. */
export function signaturesByFile(paths: Iterable<string>): Map<string, string[]> {
  const byFile = new Map<string, string[]>();
  for (const path of [...paths].filter(isSignatureFile).sort(compareText))
    for (const file of signedFilesOf(path)) append(byFile, file, path);
  return byFile;
}

/** The files whose verdicts may change with this one. */
export function documentsTouchedBy(path: string): string[] {
  return [path, ...signedFilesOf(path)].filter(isCatalogued);
}

/** Whether the catalog has anything to say about a path. */
export function isCatalogued(path: string): boolean {
  return isDocumentFile(path) && Buffer.byteLength(path) <= limits.pathBytes;
}

/** The name by which `hallpass doctor` tries a bucket's notifications. It writes only the signature beside it, which no listing counts. */
export function probeName(uuid: string): string {
  return `hallpass-doctor-${uuid}.yaml`;
}

export function isProbe(path: string): boolean {
  return /^hallpass-doctor-[0-9a-f-]{36}\.yaml$/.test(path);
}
