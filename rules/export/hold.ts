import type { Entry } from "../../schemas/records/catalog.ts";
import type { Revocation } from "../../schemas/records/revocation.ts";
import type { ExportedFile } from "../../schemas/records/state.ts";
import { invalidationsOf } from "../revocation/invalidations.ts";
import { revocationOf } from "./basis.ts";
import { isRecorded } from "./objects.ts";

/** Whether a file went with its whole source, and no valid version has come since. */
export function isEmptied({ content, removal }: Entry): boolean {
  return !content && removal?.emptied === true;
}

interface Terms {
  revocations: readonly Revocation[];
  /** The hash of the source's trust settings. */
  trust: string | undefined;
  now: number;
}

/** The paths of those of an emptied file's objects that may stay while its hold lasts. */
export function heldCopies(
  objects: ReadonlyMap<string, { version: string }>,
  record: Pick<ExportedFile, "basis" | "version"> | undefined,
  { revocations, trust, now }: Terms,
): Set<string> {
  const basis = record?.basis;
  // Nothing says what these copies admit, so any revocation may be theirs.
  if (!basis) return new Set(revocations.every(({ lifted }) => lifted) ? objects.keys() : []);
  if (basis.trust !== trust) return new Set();
  const invalidations = invalidationsOf(revocations, basis.images);
  const kept = basis.copies.filter((copy) => {
    const object = objects.get(copy.path);
    const hasLapsed = copy.lapsesAt !== undefined && now >= copy.lapsesAt;
    return object && isRecorded(object, record.version) && !hasLapsed && !revocationOf(copy, invalidations);
  });
  return new Set(kept.map(({ path }) => path));
}
