import { unique } from "../text/order.ts";

/** What a cgroup's path says of the processes in it. */
export interface CgroupPlace {
  kind: "pod-container" | "pod-level" | "monitor" | "non-k8s-container" | "host" | "unknown";
  /** The pod's UID, or a static pod's hash. */
  pod?: string;
  container?: string;
}

/** systemd writes a UID's hyphens as underscores. */
const podPattern = /[/-]pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})(?=$|[/.])/;
const idPattern = /[/:-](conmon-)?([0-9a-f]{64})(?=$|[/.])/;
const lastIdPattern = /[/:-]([0-9a-f]{64})(?:\.scope)?(?:\/container)?$/;

/** The first pod counts, and the first id after it. All that follows is the workload's own to name. */
export function placeOfPath(path: string): CgroupPlace {
  const found = podPattern.exec(path);
  if (!found) return outsidePods(path);
  const pod = found[1]?.replaceAll("_", "-");
  const [, isMonitor, container] = idPattern.exec(path.slice(found.index + found[0].length)) ?? [];
  return { kind: !container ? "pod-level" : isMonitor ? "monitor" : "pod-container", pod, container };
}

function outsidePods(path: string): CgroupPlace {
  const [, container] = lastIdPattern.exec(path) ?? [];
  if (!container) return { kind: /^\/(\.\.\/?)*$/.test(path) ? "unknown" : "host" };
  // Seen from a cgroup namespace, this is a container of the reader's own pod.
  return { kind: /^\/\.\.\/[^/]*$/.test(path) ? "pod-container" : "non-k8s-container", container };
}

/** Reads `/proc/PID/cgroup`. On a hybrid host only some lines name the pod, and those that do must agree. */
export function placeOfProcess(text: string): CgroupPlace {
  const paths = unique(text.split("\n").flatMap((line) => /^[^:]*:[^:]*:(.*)$/.exec(line)?.[1] ?? []));
  const places = paths.map(placeOfPath);
  const inPods = places.filter(({ pod }) => pod);
  if (inPods.some(({ pod }) => pod !== inPods[0]?.pod)) return { kind: "unknown" };
  return (
    inPods.find(({ container }) => container) ??
    inPods[0] ??
    places.find(({ kind }) => kind !== "unknown") ?? { kind: "unknown" }
  );
}
