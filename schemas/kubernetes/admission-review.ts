import * as z from "zod";

const userInfo = z
  .object({
    username: z.string().optional(),
    uid: z.string().optional(),
    groups: z.array(z.string()).nullish(),
    extra: z.record(z.string(), z.array(z.string()).nullable()).nullish(),
  })
  .nullish();
export type UserInfo = z.infer<typeof userInfo>;

const request = z.object({
  uid: z.string(),
  kind: z.object({ group: z.string().default(""), kind: z.string() }),
  operation: z.string(),
  subResource: z.string().optional(),
  name: z.string().optional(),
  namespace: z.string().optional(),
  userInfo,
  dryRun: z.boolean().nullish(),
  object: z.unknown().optional(),
  oldObject: z.unknown().optional(),
});
export type AdmissionRequest = z.infer<typeof request>;

export const admissionReview = z.object({ apiVersion: z.string(), kind: z.literal("AdmissionReview"), request });

/** The least that lets us answer a review whose other fields are malformed. */
export const answerableReview = admissionReview.extend({ request: request.pick({ uid: true }) });

export interface AdmissionResponse {
  allowed: boolean;
  status?: { code: number; reason: string; message: string };
  warnings?: string[];
  auditAnnotations?: Record<string, string>;
}
