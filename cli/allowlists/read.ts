import { basename, relative } from "node:path";
import type { Allowlist } from "../../rules/allowlist/compiled.ts";
import type { Placed } from "../../rules/diff/sets.ts";
import type { Warning } from "../../rules/text/warnings.ts";
import { checkFile, holdsNoAllowlist } from "../../rules/upload/check-file.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { invalidFile } from "../files/problems.ts";
import { documentsBelow, type InputFile, readObjectFiles, shownPath } from "../files/read.ts";
import { warnOnce } from "../output/print.ts";

export interface FoundAllowlist {
  path: string;
  allowlist: Allowlist;
}

/** Reads allowlists by name. As in a cluster, the first file to claim a name has it. */
export async function readAllowlists(paths: readonly string[]): Promise<Map<string, FoundAllowlist>> {
  const byName = new Map<string, FoundAllowlist>();
  const ignored: Warning[] = [];
  for await (const file of readObjectFiles(paths, uploadLimits.bytes)) {
    for (const allowlist of allowlistsIn(file)) {
      const earlier = byName.get(allowlist.name);
      if (!earlier) byName.set(allowlist.name, { path: file.path, allowlist });
      else {
        const place = `${shownPath(file.path)}: allowlist ${allowlist.name}`;
        const text = `${place} is ignored, since ${shownPath(earlier.path)} has that name`;
        ignored.push({ text, kind: "ignored", place });
      }
    }
  }
  warnOnce(ignored);
  if (paths.length > 0 && byName.size === 0) {
    throw new HallpassError(
      "invalid",
      `${paths.map(shownPath).join(", ")}: no WorkloadAllowlist found. Check the path.`,
    );
  }
  return byName;
}

/** Every allowlist in a file or a folder, even one that shares its name, or is hidden: a bucket would publish those too. */
export async function readPlacedAllowlists(root: string): Promise<Placed[]> {
  const placed: Placed[] = [];
  const filesIn = (folder: string) => documentsBelow(folder, ({ name }) => name === ".git");
  for await (const file of readObjectFiles([root], uploadLimits.bytes, filesIn)) {
    const path = file.found ? relative(root, file.path) : basename(file.path);
    for (const allowlist of allowlistsIn(file)) placed.push({ allowlist, file: file.path, path });
  }
  return placed;
}

export function allowlistsIn({ path, bytes, found }: InputFile): Allowlist[] {
  const checked = checkFile(bytes);
  const errors = [...checked.errors, ...checked.documents.flatMap(({ errors }) => errors)];
  if (errors.length > 0) throw invalidFile(path, errors);
  const allowlists = checked.documents.flatMap(({ allowlist }) => allowlist ?? []);
  if (allowlists.length === 0 && !found) throw invalidFile(path, [holdsNoAllowlist(checked)]);
  return allowlists;
}
