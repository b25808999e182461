import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { optsOut } from "../../../rules/nodes/scope.ts";
import type { AgentContext } from "../context.ts";

/** Whether each namespace has opted out of being observed. */
export function reflectOptOuts({ api, log }: AgentContext, onChange: (name?: string) => void): Reflector<boolean> {
  return new Reflector({
    api,
    log,
    resource: resources.namespaces,
    read: ({ metadata }) => optsOut(metadata.annotations),
    onChange,
  });
}
