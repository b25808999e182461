import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import * as z from "zod";
import { soleDocument } from "../../../rules/documents/config.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { type Credential, textIn } from "../runtime/https.ts";

const kubeconfig = z.object({
  "current-context": z.string(),
  contexts: z.array(z.object({ name: z.string(), context: z.object({ user: z.string() }) })),
  users: z.array(z.object({ name: z.string(), user: z.record(z.string(), z.unknown()) })),
});

/** The kubelet's own token or certificate. It runs no credential plugin. */
export function kubeletCredential(path: string): Credential {
  const sole = soleDocument(readFileSync(path));
  const config = sole.problems ? undefined : kubeconfig.safeParse(sole.value.value).data;
  const context = config?.contexts.find(({ name }) => name === config["current-context"])?.context;
  const user = config?.users.find(({ name }) => name === context?.user)?.user ?? {};

  const field = (name: string) => (typeof user[name] === "string" && user[name]) || undefined;
  const fileAt = (name: string) => {
    const file = field(name);
    return file && textIn(resolve(dirname(path), file));
  };
  const pemAt = (name: string) => Buffer.from(field(`${name}-data`) ?? "", "base64").toString() || fileAt(name);
  const [certificate, key] = [pemAt("client-certificate"), pemAt("client-key")];
  if (certificate && key) return { certificate, key };
  const token = fileAt("tokenFile") ?? field("token");
  if (token) return { token };
  throw new HallpassError("invalid", `${path} is not a kubeconfig whose current user has a certificate or a token`);
}
