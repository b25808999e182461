import type { Controller } from "../../../clients/control/controller.ts";
import { unique } from "../../../rules/text/order.ts";
import { printable } from "../../../rules/text/printable.ts";
import type { Policy } from "../../../rules/tracing/policy.ts";
import { nodeRoutes, tracingAssignment } from "../../../schemas/messages/node-api.ts";
import { maxProblemsOnNode, type NodeTracing } from "../../../schemas/records/tracing-status.ts";
import type { ContainerGate } from "../runtime/container-gate.ts";
import type { GatewayPorts } from "../runtime/gateway.ts";
import { longPoll } from "../runtime/long-poll.ts";
import { changeDetector } from "../runtime/repeats.ts";
import type { VerifiedFiles } from "../runtime/verified-files.ts";
import type { Tracer } from "./tracer.ts";

interface Ports extends GatewayPorts {
  tracer?: Pick<Tracer, "apply" | "status" | "isReporting">;
  /** Why there is no tracer. */
  failure?: string;
  verified: Pick<VerifiedFiles<Policy>, "named" | "problems">;
  gate: Pick<ContainerGate, "markPending" | "markSynced">;
  state: { isAssigned: boolean };
}

/** Traces what both the node's own configuration and its gateway allow. */
export function assignmentPoll({ tracer, failure, verified, gate, state, ...ports }: Ports): Controller {
  const hasChanged = changeDetector();
  function status(): NodeTracing {
    const own = tracer?.status ?? { mechanisms: [], policies: 0, problems: [], enforcedUnseen: 0 };
    const general = failure === undefined ? unique(verified.problems) : [failure];
    return { ...own, problems: [...general.map((message) => ({ policy: null, message })), ...own.problems] };
  }
  return longPoll(ports, {
    name: "tracing-assignment",
    route: nodeRoutes.tracing,
    reply: tracingAssignment,
    minIntervalMs: 200,
    warning: "this node has no assignment, so it enforces its last policies and reports nothing",
    onRequest(isSynced) {
      const standing = withinBounds(status());
      if (isSynced) gate.markSynced();
      return { standing };
    },
    async apply(assignment) {
      gate.markPending();
      if (!tracer) return;
      const [files, ids] = [await verified.named(assignment.keys, assignment.files), new Set(assignment.policies)];
      const assigned = assignment.files.flatMap((hash) => files.get(hash)?.items ?? []).filter(({ id }) => ids.has(id));
      await tracer.apply(assigned, assignment);
      tracer.isReporting = state.isAssigned = true;
      const { policies, problems } = status();
      const level = problems.length > 0 ? "warn" : "info";
      if (hasChanged([policies, problems]))
        ports.log[level]({ policies, problems: problems.slice(0, 20) }, "loaded policies");
    },
    onLoss() {
      if (tracer) tracer.isReporting = state.isAssigned = false;
      gate.markSynced();
    },
  });
}

/** An escape can make a character six. */
function withinBounds(status: NodeTracing): NodeTracing {
  const problems = status.problems
    .slice(0, maxProblemsOnNode)
    .map(({ policy, message }) => ({ policy, message: printable(message, 400).slice(0, 600) }));
  return { ...status, problems };
}
