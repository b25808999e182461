import { posix } from "node:path";
import * as z from "zod";
import { profileNames } from "../../schemas/kubernetes/profiles.ts";
import { dnsLabel } from "../../schemas/names.ts";
import { readVariables } from "./forges/variables.ts";

/** It starts with `./`, so no program takes it for an option, for standard input or for a remote chart. */
const path = z
  .string("name a path in the repository")
  .transform((it) => posix.normalize(it).replace(/(?<=.)\/$/, ""))
  .refine((it) => !/^\/|^\.\.(\/|$)|\n/.test(it), "give one path inside the repository, from its top")
  .transform((it) => `./${it}`);

const paths = z
  .string()
  .transform((text) => text.split(/\s*\n\s*/))
  .pipe(z.array(path))
  .default([]);

const flag = z.stringbool({ truthy: ["true"], falsy: ["false"], error: "write true or false" }).default(false);

const variables = z
  .object({
    HALLPASS_ALLOWLISTS: path,
    HALLPASS_CHART: path.optional(),
    HALLPASS_RELEASE: z.string().optional(),
    HALLPASS_VALUES: paths,
    HALLPASS_DEPENDENCIES: flag,
    HALLPASS_MANIFESTS: paths,
    HALLPASS_NAMESPACE: dnsLabel.optional(),
    HALLPASS_PROFILE: z.enum(profileNames).optional(),
    HALLPASS_ALLOW_WIDER: flag,
  })
  .refine(
    (it) => it.HALLPASS_CHART || !(it.HALLPASS_RELEASE || it.HALLPASS_VALUES.length || it.HALLPASS_DEPENDENCIES),
    {
      path: ["HALLPASS_CHART"],
      error: "name the chart that the release, the values or the dependencies are for",
    },
  )
  .transform((it) => ({
    allowlists: it.HALLPASS_ALLOWLISTS,
    chart: it.HALLPASS_CHART,
    release: it.HALLPASS_RELEASE,
    values: it.HALLPASS_VALUES,
    dependencies: it.HALLPASS_DEPENDENCIES,
    manifests: it.HALLPASS_MANIFESTS,
    namespace: it.HALLPASS_NAMESPACE,
    profile: it.HALLPASS_PROFILE,
    allowWider: it.HALLPASS_ALLOW_WIDER,
  }));

export type Settings = z.infer<typeof variables>;

export function readSettings(env: NodeJS.ProcessEnv): Settings {
  return readVariables(variables, env);
}
