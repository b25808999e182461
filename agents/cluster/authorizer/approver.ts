import { hasStatus } from "../../../clients/kubernetes/api.ts";
import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import type { LiveObject } from "../../../clients/kubernetes/resources.ts";
import { pathOf, resources } from "../../../clients/kubernetes/resources.ts";
import { Rerunner } from "../../../clients/rerunner.ts";
import { readSigningRequest } from "../../../clients/tls/signing-requests.ts";
import { machineNamedBy, ruleOn } from "../../../rules/machines/approval.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { SigningRequest } from "../../../schemas/machines.ts";
import { clientSigner, signingRequest } from "../../../schemas/machines.ts";
import type { AgentContext } from "../context.ts";
import type { Machines } from "../state/machines.ts";

/** Approves or denies the requests for machines' certificates, until the signal aborts. Replicas may all run it. */
export async function runApprover(
  machines: Machines,
  { api, config, log, signal }: Pick<AgentContext, "api" | "config" | "log" | "signal">,
): Promise<void> {
  // A Machine may be made, or name its Node, a moment after a request for it.
  const graceMs = config.intervals.machineGrace;
  const onError = (error: unknown) =>
    log.warn({ error: messageOf(error) }, "cannot rule on a certificate request, and will try again");
  const passes: Rerunner = new Rerunner(ruleOnAll, onError, signal);
  const pending = new Reflector({
    api,
    log,
    resource: resources.signingRequests,
    fieldSelector: `spec.signerName=${clientSigner}`,
    read(object) {
      const { spec, status } = signingRequest.parse(object);
      return status.conditions.length > 0 ? undefined : { object, spec, seenAt: performance.now(), isSettled: false };
    },
    onChange: passes.request,
  });

  async function ruleOnAll(): Promise<void> {
    const failures: unknown[] = [];
    for (const { value } of pending.items.values()) {
      if (!value || value.isSettled) continue;
      await settle(value).then(
        (isSettled) => Object.assign(value, { isSettled }),
        (error: unknown) => hasStatus(error, 409) || hasStatus(error, 404) || failures.push(error),
      );
    }
    if (failures.length > 0) throw failures[0];
  }

  async function settle({
    object,
    spec,
    seenAt,
  }: {
    object: LiveObject;
    spec: SigningRequest;
    seenAt: number;
  }): Promise<boolean> {
    const identity = await readSigningRequest(Buffer.from(spec.request, "base64").toString()).catch(
      (error: unknown) => {
        log.warn(
          { request: object.metadata.name, error: messageOf(error) },
          "cannot read a certificate request, and leaves it",
        );
      },
    );
    const name = identity && machineNamedBy(spec, identity);
    if (!identity || name === undefined) return true;
    const machine = await machines.fetch(name);
    const hasNode = Boolean(machine?.node && (await api.get(resources.nodes, machine.node)));
    const ruling = ruleOn(spec, identity, name, { machine, hasNode });
    if (!ruling.isApproved && !machine?.node && performance.now() < seenAt + graceMs) {
      passes.requestIn(graceMs / 6);
      return false;
    }

    const condition = {
      type: ruling.isApproved ? "Approved" : "Denied",
      status: "True",
      reason: "Hallpass",
      message: ruling.reason,
    };
    const path = `${pathOf(resources.signingRequests, object.metadata.name)}/approval`;
    const { apiVersion, kind } = resources.signingRequests;
    await api.call({ method: "PUT", path, body: { ...object, apiVersion, kind, status: { conditions: [condition] } } });
    log.info({ request: object.metadata.name, from: spec.username, ...ruling }, "ruled on a certificate request");
    return true;
  }

  await pending.run(signal);
}
