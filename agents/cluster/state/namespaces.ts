import { Reflector, type WatchPorts } from "../../../clients/kubernetes/reflector.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { optsOut } from "../../../rules/nodes/scope.ts";

/** Whether each namespace has opted out of being observed. */
export function watchOptOuts(ports: WatchPorts): Reflector<boolean> {
  return new Reflector(ports, { resource: resources.namespaces }, ({ metadata }) => optsOut(metadata.annotations));
}
