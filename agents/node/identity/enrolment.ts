import { randomBytes } from "node:crypto";
import * as z from "zod";
import { resources } from "../../../clients/kubernetes/resources.ts";
import type { Log } from "../../../clients/logs/log.ts";
import { backoffMs, pause } from "../../../clients/pause.ts";
import type { KeyPairPem } from "../../../clients/tls/keys.ts";
import { printable } from "../../../rules/text/printable.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import {
  certificateUsages,
  clientSigner,
  machineGroup,
  machineObjects,
  machineUserPrefix,
} from "../../../schemas/machines.ts";
import { unitMs } from "../../../schemas/time.ts";
import type { ApiServer } from "./api-server.ts";

const giveUpAfterMs = 15 * unitMs.m;

const progress = z.object({
  status: z
    .object({
      certificate: z.string().optional(),
      conditions: z.array(z.object({ type: z.string(), message: z.string().default("") })).default([]),
    })
    .prefault({}),
});

const stalls = {
  unruled:
    "nothing has approved or denied the certificate request. Check that the cluster agent's authorizer role is running",
  unsigned:
    "the certificate request is approved, but nothing has signed it. kube-controller-manager needs --cluster-signing-cert-file. Where the control plane signs no client certificates, as on EKS, use a token",
};

/** Asks for a certificate for a new key, which stays in this process, and waits for it. */
export async function enrol(
  api: ApiServer,
  { machine, lifetime, every }: { machine: string; lifetime: number; every: number },
  log: Log,
  signal: AbortSignal,
): Promise<KeyPairPem> {
  // An agent whose certificate is current does not pay for this library's memory.
  const { createSigningRequest } = await import("../../../clients/tls/signing-requests.ts");
  const { request, key } = await createSigningRequest(machineUserPrefix + machine, machineGroup);
  const name = machineObjects.request(machine, randomBytes(8).toString("hex"));
  await api.put(resources.signingRequests, name, {
    request: btoa(request),
    signerName: clientSigner,
    usages: certificateUsages,
    expirationSeconds: Math.floor(lifetime / 1000),
  });
  // A request is usually signed within a second.
  const complainAfterMs = Math.min(every, 10_000);
  return { certificate: await certificateFor(name, complainAfterMs, api, log, signal), key };
}

async function certificateFor(
  request: string,
  complainAfterMs: number,
  api: ApiServer,
  log: Log,
  signal: AbortSignal,
): Promise<string> {
  const askedAt = performance.now();
  for (let [looks, told] = [0, ""]; ; await pause(backoffMs(looks++), signal)) {
    const { certificate, conditions } = progress.parse(
      (await api.get(resources.signingRequests, request)) ?? {},
    ).status;
    const refusal = conditions.find(({ type }) => ["Denied", "Failed"].includes(type));
    if (refusal) throw new HallpassError("untrusted", `${request} was refused: ${printable(refusal.message, 500)}`);
    if (certificate) return atob(certificate);

    const [stall, waitedMs] = [conditions.length > 0 ? stalls.unsigned : stalls.unruled, performance.now() - askedAt];
    if (waitedMs > giveUpAfterMs) throw new HallpassError("unavailable", `${request}: ${stall}`);
    if (waitedMs > complainAfterMs && stall !== told) {
      log.error({ request }, stall);
      told = stall;
    }
  }
}
