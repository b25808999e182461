import * as z from "zod";

/** A DSSE envelope. `payloadType` carries the record's type and format version, and is signed with the payload. */
export const envelope = z.object({
  payloadType: z.string(),
  payload: z.string(),
  signatures: z.array(z.object({ keyid: z.string(), sig: z.string() })).max(8),
});

/** What an envelope may hold: a stored record, a report or a verdict. */
export interface SignedType<T> {
  payloadType: string;
  schema: z.ZodType<T>;
}

export function signedType<T>(name: string, schema: z.ZodType<T>): SignedType<T> {
  return { payloadType: `application/vnd.hallpass.${name}.v1+json`, schema };
}
