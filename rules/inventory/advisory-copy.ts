import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import { HallpassError } from "../../schemas/errors.ts";
import { type Advisory, advisory } from "../../schemas/images/osv.ts";
import { advisoryLimits, formatBytes, KiB } from "../../schemas/limits.ts";
import type { IndexedAdvisory } from "./advisories.ts";

// How the pipeline's copy of an export is stored.

/** In base64 twice, as a signed record has it, this fits a NATS message. */
const partBytes = 384 * KiB;

/** Each part is in base64. */
export function packCopy(advisories: IndexedAdvisory[], { copyBytes } = advisoryLimits): string[] {
  const bytes = gzipSync(`[${advisories.map(({ json }) => json).join()}]`);
  if (bytes.length > copyBytes) {
    const message = `the export would take more of NATS than the limit of ${formatBytes(copyBytes)}`;
    throw new HallpassError("invalid", `${message}. Put it in a bucket, and name that in advisories.url.`);
  }
  return Array.from({ length: Math.ceil(bytes.length / partBytes) }, (_, at) =>
    bytes.toString("base64", at * partBytes, (at + 1) * partBytes),
  );
}

export function unpackCopy(parts: string[]): Advisory[] {
  try {
    const bytes = Buffer.concat(parts.map((part) => Buffer.from(part, "base64")));
    const text = gunzipSync(bytes, { maxOutputLength: 2 * advisoryLimits.keptBytes }).toString();
    return z.array(advisory).parse(JSON.parse(text));
  } catch (cause) {
    const message = "the pipeline's copy of OSV's export is not one that this release can read";
    throw new HallpassError("invalid", `${message}. Use the same release as the workers.`, { cause });
  }
}
