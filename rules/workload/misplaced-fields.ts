import { mapContainers, type Workload } from "./workload.ts";

const ofContainers = ["allowPrivilegeEscalation", "capabilities", "privileged", "procMount", "readOnlyRootFilesystem"];
const ofPods = ["fsGroup", "fsGroupChangePolicy", "supplementalGroups", "sysctls"];

/** Charts often put a field in the wrong security context. The API server drops it, so no pod will have it. */
export function withoutMisplacedFields(manifest: Workload): Workload {
  const less = <Context extends object>(context: Context | undefined, names: string[]) =>
    context && { ...context, ...Object.fromEntries(names.map((name) => [name, undefined])) };
  const spec = mapContainers(manifest.spec, (it) => ({ ...it, securityContext: less(it.securityContext, ofPods) }));
  return { ...manifest, spec: { ...spec, securityContext: less(spec.securityContext, ofContainers) } };
}
