import type { X509Certificate } from "node:crypto";
import * as z from "zod";
import { jsonOrNothing } from "../../clients/json.ts";
import { readText } from "../../functions/hosts/keys.ts";
import { type Expiring, longestLived, natsCertificate, validityOf } from "../../rules/status/doctor/certificates.ts";
import { unique } from "../../rules/text/order.ts";
import { codeOf } from "../../schemas/errors.ts";
import { shownPath } from "../files/read.ts";
import { cannotTell } from "./check.ts";
import type { PipelineFacts } from "./pipeline.ts";

const claims = z.object({ iat: z.number().optional(), exp: z.number().positive() });

/** All that the pipeline relies on and that expires. Its own keys, and their list, do not. */
export async function pipelineCertificates(pipeline: PipelineFacts): Promise<{ items: Expiring[]; now: number }> {
  const [{ nats, registries }, servers] = [pipeline.config, await pipeline.nats.servers()];
  const silent = servers.find(({ error }) => error !== undefined);
  if (silent) throw cannotTell(`${silent.address} did not show its certificate. See the check nats.`);
  const served = servers.flatMap(({ address, certificate }) =>
    certificate ? natsCertificate(address, certificate) : [],
  );
  const inFiles = await Promise.all([
    authorityIn(
      nats.ca,
      "Make a new authority, and give it to the workers and every cluster before NATS uses it.",
      servers[0]?.certificate,
    ),
    ...registries.map(({ host, ca }) => authorityIn(ca, `Replace it with the current authority of ${host}.`)),
    ...unique([nats.credentials ?? [], nats.observer ?? []].flat()).map(credentialIn),
  ]);
  return { items: [...served, ...inFiles.flat()], now: Date.now() };
}

async function authorityIn(file: string | undefined, remedy: string, leaf?: X509Certificate): Promise<Expiring[]> {
  if (file === undefined) return [];
  const authority = longestLived(await readText(file), leaf);
  if (!authority) throw cannotTell(`${shownPath(file)} holds no certificate. Give one in PEM form.`);
  return [{ name: `The authority in ${shownPath(file)}`, ...validityOf(authority), remedy }];
}

/** A .creds file holds a JWT, which may expire. A seed does not. Other checks tell of a file that is missing. */
async function credentialIn(file: string): Promise<Expiring[]> {
  const text = await readText(file).catch((error: unknown) =>
    codeOf(error) === "ENOENT" ? "" : Promise.reject(error),
  );
  const [, payload = ""] = /BEGIN NATS USER JWT-+\s+[\w-]+\.([\w-]+)\./.exec(text) ?? [];
  const { iat, exp } = claims.safeParse(jsonOrNothing(Buffer.from(payload, "base64url").toString())).data ?? {};
  if (exp === undefined) return [];
  const remedy = "Get a new one from whoever runs NATS.";
  return [{ name: `The credential in ${shownPath(file)}`, notBefore: iat && iat * 1000, notAfter: exp * 1000, remedy }];
}
