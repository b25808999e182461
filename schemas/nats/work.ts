import * as z from "zod";

/** "Look at this file." A hint says nothing of the file's state, so a late, repeated or forged one does no harm. */
export const hint = z.object({
  version: z.literal(1),
  source: z.string(),
  path: z.string(),
  /** The bucket itself sent word of the change. */
  notified: z.boolean().optional(),
  /** From `reconcile`: the verdict is provisional. */
  recheck: z.boolean().optional(),
  /** From `reconcile`: when it looked, the entry's revision, and the version in the listing. */
  found: z.object({ at: z.int(), revision: z.int(), listed: z.string().optional() }).optional(),
});
export type Hint = z.infer<typeof hint>;

/** As a hint's path, it only tells that a notification came which named no file. */
export const wholeSource = "";

/** "Bring this file's copy in this export up to date." */
export const exportHint = z.object({ version: z.literal(1), export: z.string(), source: z.string(), path: z.string() });
export type ExportHint = z.infer<typeof exportHint>;

export const tick = z.object({ version: z.literal(1) });

/** An S3 or MinIO notification. The event's name is not read: every event is only a hint. */
export const s3Notification = z.object({
  /** `s3:TestEvent` has none. */
  Records: z
    .array(
      z.object({
        eventVersion: z.string().regex(/^2\./, "Only version 2 of S3's event format is understood."),
        s3: z.object({ bucket: z.object({ name: z.string() }), object: z.object({ key: z.string() }) }),
      }),
    )
    .default([]),
});

/** Pub/Sub's push of a GCS notification. Here too the event's type and generation are not read. */
export const gcsNotification = z.object({
  message: z.object({ attributes: z.object({ bucketId: z.string(), objectId: z.string() }) }),
});

/** A dead letter keeps the message's bytes, and tells the rest in these headers. */
export const deadLetterHeaders = {
  version: "Hallpass-Version",
  subject: "Hallpass-Subject",
  attempts: "Hallpass-Attempts",
  /** Percent-encoded. */
  error: "Hallpass-Error",
} as const;

/** S3 writes keys as HTML forms do, with `+` for a space. A malformed escape is kept as it is. */
export function formDecode(key: string): string {
  return new URLSearchParams(`key=${key.replaceAll("&", "%26")}`).get("key") ?? key;
}
