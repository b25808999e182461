import type { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { optsOut, ScopeFilter } from "../../../rules/nodes/scope.ts";
import { compareText } from "../../../rules/text/order.ts";
import { namespaceOf } from "../../../rules/workload/workload.ts";
import type { ScopeSettings } from "../../../schemas/agent-config.ts";
import type { StatusReport } from "../../../schemas/reports.ts";
import type { AgentContext } from "../context.ts";
import { reflectOptOuts } from "../state/namespaces.ts";
import type { Pods } from "../state/pods.ts";

/** Finds the pods that need an allowlist and have opted out of being observed, for the fleet's status. */
export class Unobserved {
  readonly namespaces: Reflector<boolean>;
  readonly #filter: ScopeFilter;
  readonly #pods: Pods;

  constructor(scope: ScopeSettings, context: AgentContext) {
    this.namespaces = reflectOptOuts(context, () => undefined);
    this.#filter = new ScopeFilter(scope);
    this.#pods = context.pods;
  }

  get report(): StatusReport["unobserved"] {
    const names = (this.#pods.running ?? []).flatMap(({ workload }) => {
      const namespace = namespaceOf(workload);
      const hasOptedOut = optsOut(workload.annotations) || this.namespaces.items.get(namespace)?.value === true;
      return this.#filter.verdictOn({ namespace, hasOptedOut, needsAllowlist: true }) === "opted out"
        ? `${namespace}/${workload.name}`
        : [];
    });
    return { count: names.length, pods: names.sort(compareText).slice(0, 20) };
  }
}
