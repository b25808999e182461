import * as z from "zod";
import { staticHashAnnotation } from "../../schemas/kubernetes/markers.ts";
import type { Owner } from "../../schemas/kubernetes/workload.ts";
import type { Bound } from "../allowlist/compiled.ts";
import { valueAt } from "../documents/values.ts";
import { printable } from "../text/printable.ts";
import { isMirrorPod } from "../workload/mirror-pod.ts";
import { controllerOf } from "../workload/read.ts";
import { fromContainers, namespaceOf, serviceAccountOf, type Workload } from "../workload/workload.ts";
import { optsOut } from "./scope.ts";

/** What the gateway knows of a pod that has a node. */
export interface PlacedPod {
  node: string;
  /** As its cgroup spells it. */
  uid: string;
  /** Its `uid` is then only a claim, since anyone can write the annotation that gives it. */
  isStatic: boolean;
  namespace: string;
  name: string;
  labels: Readonly<Record<string, string>>;
  serviceAccount: string;
  hasOptedOut: boolean;
  owner: Owner | undefined;
  /** Every container in its spec, started or not. */
  declared: { name: string; image: string }[];
  containers: { id: string; runtime: string; name: string; image: string; imageDigest: string | undefined }[];
}

const statuses = z
  .array(
    z.object({
      name: z.string(),
      containerID: z.string().default(""),
      image: z.string().default(""),
      imageID: z.string().default(""),
    }),
  )
  .catch([]);

/** Each container that the pod's node has reported on. */
export function containerStatusesOf(object: unknown): z.infer<typeof statuses> {
  const lists = ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"];
  return lists.flatMap((list) => statuses.parse(valueAt(object, ["status", list]) ?? []));
}

export function digestIn(image: string): string | undefined {
  return /sha256:[0-9a-f]{64}$/.exec(image)?.[0];
}

export function placedPodOf(pod: Workload, object: unknown): PlacedPod | undefined {
  const [node, isStatic] = [valueAt(object, ["spec", "nodeName"]), isMirrorPod(pod)];
  // No other pod's UID looks like a hash, so none can be claimed this way.
  const uid = isStatic
    ? /^[0-9a-f]{32}$/.exec(pod.annotations[staticHashAnnotation] ?? "")?.[0]
    : valueAt(object, ["metadata", "uid"]);
  if (typeof node !== "string" || typeof uid !== "string") return undefined;
  const images = new Map(fromContainers(pod.spec, ({ name, image }) => [[name, image] as const]));
  const containers = containerStatusesOf(object).map(({ name, containerID, imageID }) => {
    const image = images.get(name) ?? "";
    return {
      id: containerID.slice(-64),
      runtime: /^[\w-]{1,30}(?=:)/.exec(containerID)?.[0] ?? "",
      name: printable(name, 63),
      image: printable(image, 600),
      imageDigest: digestIn(imageID) ?? digestIn(image),
    };
  });
  const owner = isStatic ? undefined : controllerOf(object);
  return {
    node,
    uid,
    isStatic,
    namespace: namespaceOf(pod),
    name: pod.name,
    labels: pod.labels,
    serviceAccount: serviceAccountOf(pod),
    hasOptedOut: optsOut(pod.annotations),
    owner,
    declared: [...images].map(([name, image]) => ({ name, image: printable(image, 600) })),
    containers,
  };
}

/** Whether a file whose path has these bounds may concern the pod. */
export function isWithin(bounds: readonly Bound[], pod: PlacedPod): boolean {
  return bounds.every(
    ({ namespaces, serviceAccounts }) =>
      (namespaces?.test(pod.namespace) ?? true) && (serviceAccounts?.test(pod.serviceAccount) ?? true),
  );
}
