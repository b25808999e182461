import { createReadStream } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { readLimited } from "../../../clients/read-stream.ts";
import { readSpecFile } from "../../../rules/cdi/read.ts";
import type { SpecFile } from "../../../rules/cdi/registry.ts";
import { isDocumentFile } from "../../../rules/documents/file-names.ts";
import { formatProblem } from "../../../rules/documents/problems.ts";
import { compareText } from "../../../rules/text/order.ts";
import { printable } from "../../../rules/text/printable.ts";
import { codeOf, messageOf } from "../../../schemas/errors.ts";
import { uploadLimits } from "../../../schemas/limits.ts";

/** A folder of the node's own specs, as it is now. A faulty file costs only its own devices. */
export async function readSpecFolder(folder: string): Promise<{ files: SpecFile[]; problems: string[] }> {
  const files: SpecFile[] = [];
  const problems: string[] = [];
  const names = await readdir(folder).catch((error: unknown) => {
    if (codeOf(error) !== "ENOENT") throw error;
    return [];
  });
  for (const file of names
    .filter(isDocumentFile)
    .sort(compareText)
    .map((name) => join(folder, name))) {
    try {
      const read = readSpecFile(await readLimited(createReadStream(file), uploadLimits.bytes));
      files.push({ file, specs: read.specs });
      problems.push(...read.problems.slice(0, 1).map((problem) => formatProblem(file, problem)));
    } catch (error) {
      problems.push(printable(messageOf(error), 1200));
    }
  }
  return { files, problems };
}
