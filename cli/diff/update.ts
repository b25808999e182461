import type { Allowlist } from "../../rules/allowlist/compiled.ts";
import { diffSets } from "../../rules/diff/sets.ts";
import { readDocuments } from "../../rules/documents/read.ts";
import { valueAt } from "../../rules/documents/values.ts";
import { rewriteDocuments } from "../../rules/documents/write.ts";
import { withNullSelectors } from "../../rules/tracing/read.ts";
import { familyOf } from "../../schemas/documents/document-kinds.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { allowlistsIn } from "../allowlists/read.ts";
import { readUpTo } from "../files/read.ts";
import { note } from "../output/print.ts";
import { describeDiffs } from "./text.ts";

/** The file of `generate --update`. */
export interface UpdatedFile {
  path: string;
  bytes: Buffer;
  allowlists: Allowlist[];
}

export async function readUpdatedFile(path: string): Promise<UpdatedFile> {
  const bytes = await readUpTo(path, uploadLimits.bytes);
  return { path, bytes, allowlists: allowlistsIn({ path, bytes, found: false }) };
}

/** Shows what the update changes, and tells whether any allowlist is wider for it. */
export function noteChanges({ path, allowlists: before }: UpdatedFile, after: Allowlist[]): boolean {
  const placed = (allowlists: Allowlist[]) => allowlists.map((allowlist) => ({ allowlist, file: path, path }));
  const diffs = diffSets(placed(before), placed(after));
  note(describeDiffs(diffs));
  return diffs.some(({ change }) => change === "wider");
}

/** Puts each allowlist where it was in the file, and new ones at the end. Documents of other kinds stay. */
export function rewrite({ bytes }: UpdatedFile, allowlists: Allowlist[]): string {
  const unplaced = new Map<unknown, unknown>(allowlists.map(({ name, document }) => [name, document]));
  const reading = readDocuments(bytes, uploadLimits);
  const placed = (reading.problem ? [] : reading.documents).map(({ value }) => {
    if (value.kind !== "WorkloadAllowlist")
      return familyOf(value.kind)?.name === "policy" ? withNullSelectors(value) : value;
    const name = valueAt(value, ["metadata", "name"]);
    const document = unplaced.get(name);
    unplaced.delete(name);
    return document;
  });
  return rewriteDocuments(bytes, [...placed, ...unplaced.values()]);
}
