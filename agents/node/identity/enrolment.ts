import { randomBytes } from "node:crypto";
import * as z from "zod";
import type { RunnerPorts } from "../../../clients/control/controller.ts";
import { retry } from "../../../clients/control/retry.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import type { KeyPairPem } from "../../../clients/tls/keys.ts";
import { printable } from "../../../rules/text/printable.ts";
import { HallpassError, Postponed } from "../../../schemas/errors.ts";
import {
  certificateUsages,
  clientSigner,
  machineGroup,
  machineObjects,
  machineUserPrefix,
} from "../../../schemas/kubernetes/machines.ts";
import { unitMs } from "../../../schemas/time.ts";
import { changeDetector } from "../runtime/repeats.ts";
import type { ApiServer } from "./api-server.ts";

const timeoutMs = 15 * unitMs.m;

interface Ports extends RunnerPorts {
  api: Pick<ApiServer, "get" | "put">;
}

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
  { machine, lifetime, every }: { machine: string; lifetime: number; every: number },
  ports: Ports,
): Promise<KeyPairPem> {
  // An agent whose certificate is current does not pay for this library's memory.
  const { createSigningRequest } = await import("../../../clients/tls/signing-requests.ts");
  const { request, key } = await createSigningRequest(machineUserPrefix + machine, machineGroup);
  const name = machineObjects.request(machine, randomBytes(8).toString("hex"));
  await ports.api.put(resources.signingRequests, name, {
    request: btoa(request),
    signerName: clientSigner,
    usages: certificateUsages,
    expirationSeconds: Math.floor(lifetime / 1000),
  });
  // A request is usually signed within a second.
  return { certificate: await waitForCertificate(name, Math.min(every, 10_000), ports), key };
}

/** Only a request that is still pending is read again. Any other failure is for the next credential to get past. */
export function waitForCertificate(request: string, logAfterMs: number, ports: Ports): Promise<string> {
  const { api, clock, log, signal } = ports;
  const [startedAt, hasChanged] = [clock.monotonic(), changeDetector()];
  const waitedMs = () => clock.monotonic() - startedAt;
  async function read(): Promise<string> {
    const { status } = progress.parse((await api.get(resources.signingRequests, request)) ?? {});
    const refusal = status.conditions.find(({ type }) => ["Denied", "Failed"].includes(type));
    if (refusal) throw new HallpassError("untrusted", `${request} was refused: ${printable(refusal.message, 500)}`);
    if (status.certificate) return atob(status.certificate);

    const stall = status.conditions.length > 0 ? stalls.unsigned : stalls.unruled;
    if (waitedMs() > logAfterMs && hasChanged(stall)) log.error({ request }, stall);
    throw new Postponed(`${request}: ${stall}`, 0);
  }
  return retry(read, { clock, signal, shouldRetry: (error) => error instanceof Postponed && waitedMs() <= timeoutMs });
}
