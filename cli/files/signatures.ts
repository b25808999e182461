import { readdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { SignatureFile } from "../../rules/approvals/file.ts";
import { signedFilesOf } from "../../rules/documents/file-names.ts";
import { compareText } from "../../rules/text/order.ts";
import { limits } from "../../schemas/limits.ts";
import { readUpTo } from "./read.ts";

/** Those beside a file, as a source would find them. */
export async function readSignatures(path: string): Promise<SignatureFile[]> {
  const [folder, file] = [dirname(path), basename(path)];
  const names = (await readdir(folder)).filter((name) => signedFilesOf(name).includes(file)).sort(compareText);
  const read = async (name: string) => ({ name, bytes: await readUpTo(join(folder, name), limits.signatureFileBytes) });
  return Promise.all(names.slice(0, limits.signaturesPerFile + 1).map(read));
}
