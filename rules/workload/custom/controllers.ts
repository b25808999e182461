import type { Container, PodSpec } from "../../../schemas/kubernetes/workload.ts";
import { itemsAt, textAt, valueAt } from "../../documents/values.ts";
import { withCompletionIndex } from "../controller-fields.ts";
import { mapContainers } from "../workload.ts";

// An exact allowlist pins all of a pod, so it must be made from the pod that a controller sends, and not the template.

/** What a controller does with a template, beyond what the built-in one of its sort would. */
export interface Controller {
  /** It gives each pod a host name and claims of its own, as for a StatefulSet. */
  isStateful?: boolean;
  /** It names each pod's claims after that pod, whose name is random. */
  hasRandomClaims?: boolean;
  /** Its containers are added to others' pods. */
  isSidecar?: boolean;
  /** `parent` is the spec that holds the template. */
  complete?(spec: PodSpec, parent: unknown, resource: unknown): PodSpec;
  /** Whether a pod can have something that the template does not show. */
  mayAdd?(template: unknown): boolean;
}

/** The template is used as it is. */
export const plain: Controller = {};

export const analysisJob: Controller = { mayAdd: (template) => JSON.stringify(template).includes("{{") };

const [inPlaceGate, kruiseGate] = ["InPlaceUpdateReady", "KruisePodReady"];

function withGates(spec: PodSpec, ...types: string[]): PodSpec {
  const given = itemsAt(spec, ["readinessGates"]);
  const lacking = types.filter((type) => !given.some((gate) => textAt(gate, ["conditionType"]) === type));
  return { ...spec, readinessGates: [...given, ...lacking.map((conditionType) => ({ conditionType }))] };
}

export const broadcastJob: Controller = { complete: (spec) => withGates(spec, kruiseGate) };

export const advancedStatefulSet: Controller = { ...broadcastJob, isStateful: true };

export const cloneSet: Controller = {
  hasRandomClaims: true,
  complete: (spec) => withGates(spec, inPlaceGate, kruiseGate),
};

export const advancedDaemonSet: Controller = {
  complete(spec, parent) {
    const strategy = valueAt(parent, ["updateStrategy", "rollingUpdate"]);
    const isInPlace = ["rollingUpdateType", "type"].some((key) => textAt(strategy, [key]) === "InPlaceIfPossible");
    return withGates(spec, ...(isInPlace ? [inPlaceGate] : []), kruiseGate);
  },
};

const injectionSettings = [
  "podInjectPolicy",
  "resourcesPolicy",
  "shareVolumeDevicePolicy",
  "shareVolumePolicy",
  "transferEnv",
  "upgradeStrategy",
];

function asInjected(container: Container): Container {
  const unset = Object.fromEntries(injectionSettings.map((name) => [name, undefined]));
  return { ...container, ...unset, env: [...(container.env ?? []), { name: "IS_INJECTED", value: "true" }] };
}

export const sidecarSet: Controller = {
  isSidecar: true,
  complete: ({ initContainers, containers, volumes }) =>
    mapContainers({ initContainers, containers, volumes }, asInjected),
  // Variables and mounts can be copied from the pod, and a hot upgrade makes two containers of one.
  mayAdd: (template) => /"(transferEnv|enabled|HotUpgrade)"/.test(JSON.stringify(template)),
};

function withRestartPolicy(spec: PodSpec): PodSpec {
  return { ...spec, restartPolicy: spec.restartPolicy || "OnFailure" };
}

export const scaledJob: Controller = { complete: withRestartPolicy };

export const jobSet: Controller = {
  complete(spec, job, set) {
    const isIndexed = valueAt(job, ["completionMode"]) !== "NonIndexed";
    const network = valueAt(set, ["spec", "network"]);
    const hasNames = valueAt(network, ["enableDNSHostnames"]) !== false;
    return {
      ...withRestartPolicy(isIndexed ? mapContainers(spec, withCompletionIndex) : spec),
      ...(isIndexed && { hostname: undefined }),
      ...(hasNames && { subdomain: textAt(network, ["subdomain"]) || textAt(set, ["metadata", "name"]) }),
    };
  },
};

export const knative: Controller = {
  complete: ({ containerConcurrency, timeoutSeconds, responseStartTimeoutSeconds, idleTimeoutSeconds, ...spec }) =>
    spec,
  mayAdd: () => true,
};

/** Of a kind that is not in the table. */
export const unknownController: Controller = { mayAdd: () => true };
