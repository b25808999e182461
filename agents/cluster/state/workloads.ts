import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { resourceOfKind } from "../../../clients/kubernetes/resources.ts";
import { enforcementLevelByNamespace } from "../../../rules/admission/enforcement.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { inputsOf } from "../../../rules/holders/inputs.ts";
import { uninjector } from "../../../rules/workload/injected.ts";
import { readLiveWorkload } from "../../../rules/workload/read.ts";
import { namespaceOf } from "../../../rules/workload/workload.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { WorkloadKind } from "../../../schemas/kubernetes/workload.ts";
import type { CachePorts } from "../runtime/ports.ts";
import type { KnownPod } from "./pods.ts";

/** The controllers of one kind. As with pods, it holds in full only those that need an allowlist. */
export function watchWorkloads(kind: WorkloadKind, ports: CachePorts): Reflector<KnownPod> {
  const { enforcement } = ports.config;
  const [levelOf, uninject] = [enforcementLevelByNamespace(enforcement), uninjector(enforcement.injected)];
  const ordinary = {};
  return new Reflector<KnownPod>(ports, { resource: resourceOfKind(kind) }, (object) => {
    try {
      const workload = readLiveWorkload(kind, object);
      const { profile } = levelOf(namespaceOf(workload));
      if (needsOf(workload, profile).length === 0) return ordinary;
      const privileged = { workload: uninject(workload), profile, family: String(object.metadata.uid), digests: [] };
      return { privileged, inputs: inputsOf(kind, object) };
    } catch (error) {
      // Admission could not read its pods either, and refuses them.
      ports.log.warn(
        { kind: kind.kind, name: object.metadata.name, error: messageOf(error) },
        "cannot read a controller",
      );
      return ordinary;
    }
  });
}
