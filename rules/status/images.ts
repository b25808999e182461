import type { ImageStatus } from "../../schemas/output/status.ts";
import type { VerifiedImage } from "../../schemas/records/catalog.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { digestsByEntry, isImageOf } from "../allowlist/listed-digests.ts";
import { admitsOnlyDigests } from "../matching/image.ts";

/** How each of an allowlist's entries admits an image. A digest is verified only if it is in `verified`. */
export function imageStatuses(allowlist: Allowlist, verified: VerifiedImage[]): ImageStatus[] {
  return digestsByEntry(allowlist).map(({ rule: { entry, image }, digests: listed }) => {
    const digests = listed.map((it) => {
      const found = verified.find((image) => isImageOf(it, image));
      return { digest: it.digest, verified: found !== undefined, signedBy: found?.signedBy ?? null };
    });
    const takesNames = entry.image !== undefined && !image.literal?.digest && !admitsOnlyDigests(allowlist.terms);
    return { container: entry.name, image: entry.image ?? null, admittedBy: weakestWay(takesNames, digests), digests };
  });
}

function weakestWay(takesNames: boolean, digests: ImageStatus["digests"]): ImageStatus["admittedBy"] {
  if (takesNames || digests.length === 0) return "name";
  if (digests.some(({ verified }) => !verified)) return "unchecked digest";
  return digests.every(({ signedBy }) => signedBy) ? "signed digest" : "verified digest";
}
