import * as z from "zod";
import { dnsLabel } from "../names.ts";

export const awsConfig = z.strictObject({
  name: dnsLabel
    .max(32, "Use at most 32 characters.")
    .default("hallpass")
    .describe("Of the stack. Its functions and secrets start with it."),
  existingBuckets: z.array(z.string()).default([]).describe("The sources' S3 buckets that the stack must not create."),
  vpc: z
    .strictObject({
      id: z.string().regex(/^vpc-[0-9a-f]+$/, "Give an id such as vpc-0a1b2c3d."),
      subnets: z
        .array(z.string().regex(/^subnet-[0-9a-f]+$/, "Give an id such as subnet-0a1b2c3d."))
        .min(1, "List at least one."),
    })
    .optional()
    .describe("Private subnets from which NATS, AWS's APIs and the registries can be reached."),
  alarmEmail: z.email("Give an email address.").optional(),
  baseImage: z
    .string()
    .regex(/^[\w./:@-]+$/, "Give an image's reference.")
    .default("node:24-slim")
    .describe("For the dispatcher."),
});
export type AwsConfig = z.infer<typeof awsConfig>;

/** Each is one secret, so that a function can be given some and not others. The key list comes before the key. */
export const secretGroups = [
  "connection",
  "signing",
  "registries",
  "sources",
  "exports",
  "archive",
  "advisories",
] as const;
export type SecretGroup = (typeof secretGroups)[number];

export const awsNames = {
  lambda: (stack: string, fn: string) => `${stack}-${fn}`,
  secret: (stack: string, group: SecretGroup) => `${stack}/${group}/files`,
};

/** A secret's value: texts, by the names that a deployment's configuration gives them. */
export const secretFiles = z.object({
  version: z.literal(1),
  files: z.record(z.string().regex(/^[\w-]+$/), z.string()),
});

/** The variable that names the bucket which the stack made in place of a source's folder. */
export function bucketVariable(source: string): string {
  return `HALLPASS_BUCKET_${source.toUpperCase().replaceAll("-", "_")}`;
}

/** The same for the archive. */
export const archiveVariable = "HALLPASS_ARCHIVE_BUCKET";

/** From the dispatcher. */
const dispatchedBatch = z.object({
  hallpass: z.literal(1),
  deliveries: z.array(
    z.object({ subject: z.string(), data: z.base64(), storedAt: z.number(), attempt: z.int(), waiting: z.int() }),
  ),
});
export type DispatchedBatch = z.infer<typeof dispatchedBatch>;

/** One for each delivery, in order. */
export const batchOutcomes = z.object({
  outcomes: z.array(
    z.discriminatedUnion("next", [
      z.object({ next: z.literal("done") }),
      z.object({ next: z.literal("retry"), afterMs: z.number() }),
      z.object({ next: z.literal("dead-letter"), error: z.string() }),
    ]),
  ),
});

/** All that can invoke a function. */
export const lambdaEvent = z.union([
  dispatchedBatch,
  z.object({
    Records: z.array(z.object({ eventSource: z.literal("aws:sqs"), messageId: z.string(), body: z.string() })),
  }),
  z.object({ source: z.literal("aws.events") }),
]);

/** A request to a function URL. */
export const urlEvent = z.object({
  headers: z.object({ authorization: z.string().optional() }).default({}),
  body: z.string().default(""),
  isBase64Encoded: z.boolean().default(false),
  requestContext: z.object({ http: z.object({ method: z.string() }) }),
});

/** Lines of the dispatcher's log that alarms count. */
export const dispatcherLog = {
  retry: "a message failed, and will be tried again",
  deadLetter: "a message became a dead letter",
  backlog: "messages are waiting",
} as const;
