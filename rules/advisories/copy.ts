import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import { HallpassError } from "../../schemas/errors.ts";
import { advisory } from "../../schemas/images/osv.ts";
import { advisoryLimits, formatBytes, KiB } from "../../schemas/limits.ts";
import { type IndexedAdvisory, indexAdvisory } from "./advisories.ts";

// The pipeline's copy of an export is gzip of a line of JSON that lists the advisories, and then of each one's own JSON.

const listing = z.object({
  version: z.literal(1),
  /** Stands for the release that validated them. */
  reader: z.string(),
  advisories: z.array(z.object({ modules: z.array(z.string()), bytes: z.int().min(1) })),
});

/** In base64 twice, as a signed record has it, this fits a NATS message. */
const partBytes = 384 * KiB;

/** Each part is in base64. */
export function packCopy(advisories: IndexedAdvisory[], reader: string, { copyBytes } = advisoryLimits): string[] {
  const listed = advisories.map(({ modules, json }) => ({ modules, bytes: json.length }));
  const head = Buffer.from(`${JSON.stringify({ version: 1, reader, advisories: listed })}\n`);
  const bytes = gzipSync(Buffer.concat([head, ...advisories.map(({ json }) => json)]));
  if (bytes.length > copyBytes) {
    const message = `the export would take more of NATS than the limit of ${formatBytes(copyBytes)}`;
    throw new HallpassError("invalid", `${message}. Put it in a bucket, and name that in advisories.url.`);
  }
  return Array.from({ length: Math.ceil(bytes.length / partBytes) }, (_, at) =>
    bytes.toString("base64", at * partBytes, (at + 1) * partBytes),
  );
}

/** The parts were signed, so the advisories are validated again only if another release than `reader` packed them. */
export function unpackCopy(parts: string[], reader: string): IndexedAdvisory[] {
  try {
    const packed = Buffer.concat(parts.map((part) => Buffer.from(part, "base64")));
    const whole = gunzipSync(packed, { maxOutputLength: 3 * advisoryLimits.keptBytes });
    let end = whole.indexOf("\n") + 1;
    const head = listing.parse(JSON.parse(whole.toString("utf8", 0, end)));
    return head.advisories.map(({ modules, bytes }) => {
      end += bytes;
      const json = whole.subarray(end - bytes, end);
      return head.reader === reader ? { modules, json } : indexAdvisory(advisory.parse(JSON.parse(json.toString())));
    });
  } catch (cause) {
    const message = "the pipeline's copy of OSV's export is not one that this release can read";
    throw new HallpassError("invalid", `${message}. Use the same release as the workers.`, { cause });
  }
}
