import { readdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { SignatureFile } from "../../rules/approvals/file.ts";
import { signaturesByFile } from "../../rules/documents/file-names.ts";
import { limits } from "../../schemas/limits.ts";
import { readUpTo } from "./read.ts";

/** Reads those beside a file, as a source would find them. Each folder is listed once. */
export function signatureReader(): (path: string) => Promise<SignatureFile[]> {
  const folders = new Map<string, Map<string, string[]>>();
  return async (path) => {
    const folder = dirname(path);
    const byFile = folders.get(folder) ?? signaturesByFile(await readdir(folder));
    folders.set(folder, byFile);
    const read = async (name: string) => ({
      name,
      bytes: await readUpTo(join(folder, name), limits.signatureFileBytes),
    });
    return Promise.all((byFile.get(basename(path)) ?? []).slice(0, limits.signaturesPerFile + 1).map(read));
  };
}
