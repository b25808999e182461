import * as z from "zod";
import { filePath } from "./settings.ts";
import { signers } from "./signers.ts";

export const registryHost = z
  .string()
  .regex(/^([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(:\d{1,5})?$/, {
    error: "Give a host, and a port if it needs one, such as registry.example.com. Leave out the scheme and the path.",
    abort: true,
  })
  .refine((host) => URL.canParse(`https://${host}`), "Give a valid host, and a port of at most 65535.");

export const registryConfig = z.strictObject({
  host: registryHost,
  ca: filePath.optional().describe("Its certificate authority, if it is not a public one."),
  signedBy: z
    .array(
      z.strictObject({
        repository: z
          .string()
          .regex(
            /^([a-z0-9][a-z0-9._-]*\/)*([a-z0-9][a-z0-9._-]*|\*)$/,
            "Give a path without the host, such as team/agent, team/* or *.",
          ),
        keys: signers,
        signatureRepository: z
          .string()
          .optional()
          .describe("Where the signatures are, as HOST/PATH, if the vendor signs with COSIGN_REPOSITORY."),
      }),
    )
    .default([])
    .describe("The keys or identities, one of which must have signed each digest. The longest match counts."),
});
