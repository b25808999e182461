import { type Controller, defineController } from "../../../clients/control/controller.ts";
import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { type LiveObject, pathOf, resources } from "../../../clients/kubernetes/resources.ts";
import { readSigningRequest } from "../../../clients/tls/signing-requests.ts";
import { decideSigningRequest, machineNamedBy } from "../../../rules/machines/approval.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { clientSigner, type SigningRequest, signingRequest } from "../../../schemas/kubernetes/machines.ts";
import { applyWrites, requeueAfter } from "../runtime/writes.ts";
import type { AuthorizerPorts } from "./ports.ts";

interface Pending {
  object: LiveObject;
  spec: SigningRequest;
  seenAt: number;
  isSettled?: boolean;
}

/** Approves or denies the requests for machines' certificates. Replicas may all run it. */
export function csrController(
  ports: Pick<AuthorizerPorts, "api" | "clock" | "config" | "log" | "machines" | "signal">,
): Controller {
  const { api, clock, config, log, machines, signal } = ports;
  // A Machine may be made, or name its Node, a moment after a request for it.
  const graceMs = config.intervals.machineGrace;
  const scope = { resource: resources.signingRequests, fieldSelector: `spec.signerName=${clientSigner}` };
  const requests = new Reflector<Pending | undefined>(ports, scope, (object) => {
    const { spec, status } = signingRequest.parse(object);
    return status.conditions.length > 0 ? undefined : { object, spec, seenAt: clock.monotonic() };
  });

  /** Tells whether there is no more to do for it. */
  async function settle({ object, spec, seenAt }: Pending): Promise<boolean> {
    const request = object.metadata.name;
    const identity = await readSigningRequest(Buffer.from(spec.request, "base64").toString()).catch((error: unknown) =>
      log.warn({ request, error: messageOf(error) }, "cannot read a certificate request, and leaves it"),
    );
    const name = identity && machineNamedBy(spec, identity);
    if (!identity || name === undefined) return true;
    const machine = await machines.fetch(name);
    const hasNode = Boolean(machine?.node && (await api.get(resources.nodes, machine.node)));
    const ruling = decideSigningRequest(spec, identity, name, { machine, hasNode });
    if (!ruling.isApproved && !machine?.node && clock.monotonic() < seenAt + graceMs) return false;

    const type = ruling.isApproved ? "Approved" : "Denied";
    const status = { conditions: [{ type, status: "True", reason: "Hallpass", message: ruling.reason }] };
    const { apiVersion, kind } = scope.resource;
    const path = `${pathOf(scope.resource, request)}/approval`;
    await api.call({ method: "PUT", path, body: { ...object, apiVersion, kind, status } });
    log.info({ request, from: spec.username, ...ruling }, "ruled on a certificate request");
    return true;
  }

  return defineController({
    name: "certificate-requests",
    watches: [requests],
    warning: "cannot rule on a certificate request, and will try again",
    desired: () => requests.values().flatMap((it) => (it && !it.isSettled ? it : [])),
    async apply(pending) {
      const run = async (it: Pending) => (it.isSettled = await settle(it));
      const steps = pending.map((it) => [{ subject: it.object.metadata.name, run: () => run(it) }]);
      const afterFailures = requeueAfter(await applyWrites(steps, signal));
      return afterFailures ?? (pending.every((it) => it.isSettled) ? undefined : { requeueAfterMs: graceMs / 6 });
    },
  });
}
