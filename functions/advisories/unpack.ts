import * as z from "zod";
import { filesInZip, isZip } from "../../clients/files/zip.ts";
import manifest from "../../package.json" with { type: "json" };
import { type IndexedAdvisory, indexAdvisory } from "../../rules/advisories/advisories.ts";
import { isZipName, refuseCompressed } from "../../rules/advisories/file-names.ts";
import { advisoriesIn } from "../../rules/advisories/read.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { isDocumentFile } from "../../rules/documents/file-names.ts";
import { formatProblem } from "../../rules/documents/problems.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { advisory } from "../../schemas/images/osv.ts";
import { advisoryLimits, formatBytes } from "../../schemas/limits.ts";
import type { Problem } from "../../schemas/problem.ts";

/** Only some of an advisory's fields are kept, so what another release or schema made of a file must be made again. */
export function readerVersion(): string {
  return sha256(JSON.stringify([manifest.version, z.toJSONSchema(advisory, { io: "input", unrepresentable: "any" })]));
}

/** The advisories in a document, or in a zip of them. `name` is for messages. */
export async function unpackAdvisories(
  name: string,
  bytes: Uint8Array,
  limits = advisoryLimits,
): Promise<IndexedAdvisory[]> {
  return isZipName(name) || isZip(bytes) ? inZip(printable(name, 1024), bytes, limits) : inDocument(name, bytes);
}

function inDocument(name: string, bytes: Uint8Array): IndexedAdvisory[] {
  const invalid = (problems: Problem[]) => {
    const lines = problems.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0)).map((it) => formatProblem(name, it));
    return new HallpassError("invalid", truncateList(lines, 20).join("\n"));
  };
  return advisoriesIn(bytes, invalid).map(indexAdvisory);
}

async function inZip(name: string, bytes: Uint8Array, limits: typeof advisoryLimits): Promise<IndexedAdvisory[]> {
  const files = (await filesInZip(name, bytes, limits)).filter(({ path }) => !isHidden(path));
  const paths = files.map(({ path }) => path);
  refuseCompressed(paths, isDocumentFile, `${name}/`);
  const found: IndexedAdvisory[] = [];
  let keptBytes = 0;
  for (const { path, read } of files.filter(({ path }) => isDocumentFile(path))) {
    for (const advisory of inDocument(`${name}/${path}`, await read())) {
      found.push(advisory);
      keptBytes += advisory.json.length;
    }
    if (keptBytes > limits.keptBytes) {
      const limit = formatBytes(limits.keptBytes);
      throw new HallpassError("invalid", `${name}: its advisories take more than the limit of ${limit}. Split it.`);
    }
  }
  if (found.length > 0) return found;
  throw new HallpassError("invalid", `${name}: the zip holds no OSV advisory. Fetch it again, or remove it.`);
}

/** macOS puts a binary `._NAME.json` in a zip for each file. */
function isHidden(path: string): boolean {
  return /(^|\/)\.[^/]/.test(path);
}
