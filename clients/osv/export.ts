import { HallpassError } from "../../schemas/errors.ts";
import { advisoryLimits } from "../../schemas/limits.ts";
import type { Validators } from "../../schemas/records/advisories.ts";
import { send } from "../registry/http.ts";

export interface Download {
  /** Cut one byte past the limit. */
  bytes: Buffer;
  validators: Validators;
}

/** Gives nothing if the export is still the one that `known` came with. It follows no redirect, and so contacts no other host. */
export async function downloadExport(
  url: URL,
  known: Validators = {},
  { zipBytes, downloadMs } = advisoryLimits,
): Promise<Download | undefined> {
  const conditions = {
    ...(known.etag && { "if-none-match": known.etag }),
    ...(known.lastModified && { "if-modified-since": known.lastModified }),
  };
  const { status, headers, body } = await send({ url, conditions, maxBytes: zipBytes, timeoutMs: downloadMs });
  if (status === 304) return undefined;
  if (status === 200)
    return { bytes: body, validators: { etag: headers.etag, lastModified: headers["last-modified"] } };
  const remedy = headers.location
    ? "Redirects are not followed, so set advisories.refreshFrom to where it leads."
    : "Check that server, and advisories.refreshFrom.";
  throw new HallpassError("unavailable", `${url} answered ${status}. ${remedy}`);
}
