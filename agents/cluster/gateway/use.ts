import { allowlistsOfPod, type RunningPod } from "../../../rules/admission/running-pods.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { inBatches, jsonBytes } from "../../../rules/collections/lists.ts";
import { compareText, unique } from "../../../rules/text/order.ts";
import { fromContainers } from "../../../rules/workload/workload.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { KiB } from "../../../schemas/limits.ts";
import type { NamedRun, NodeTotals, UseAssignment, UseReport } from "../../../schemas/records/use.ts";
import { maxMountsInPod, shortIdLength } from "../../../schemas/records/use.ts";
import { maxReportBytes } from "../runtime/sender.ts";
import type { Installed } from "../state/installed.ts";
import { HttpError } from "./http-error.ts";
import type { NamingPorts } from "./placements.ts";
import type { GatewayPorts } from "./ports.ts";
import type { ObservedPod } from "./scope-index.ts";
import type { TracedPods } from "./traced-pods.ts";

/** Tells each node which pods to count for, and puts names to its totals. */
export function useCounting(
  pods: TracedPods,
  {
    clock,
    installed,
    log,
    nodes,
    ownersOf,
    sender,
  }: Pick<GatewayPorts, keyof NamingPorts | "log" | "nodes" | "sender">,
): { assignmentFor(node: string): UseAssignment; takeTotals(node: string, totals: NodeTotals): Promise<object> } {
  /** Once a pod has been admitted, it is watched to its end, whatever becomes of its allowlist. */
  const admitted = new Map<string, Map<string, string[]>>();
  const judged = new WeakMap<RunningPod, { by: Installed; allowlists: string[] }>();

  function allowlistsOf({ privileged }: ObservedPod, by: Installed): string[] {
    if (!privileged) return [];
    if (judged.get(privileged)?.by !== by)
      judged.set(privileged, { by, allowlists: allowlistsOfPod(privileged, by.allowlists, clock.now()) });
    return judged.get(privileged)?.allowlists ?? [];
  }

  function watchedOn(node: string): Map<string, ObservedPod & { allowlists: string[] }> {
    const [by, before] = [installed.current, admitted.get(node)];
    if (!by) throw new HttpError(503, "the gateway does not know the cluster's allowlists at the moment");
    const watched = [...pods.observedOn(node)].flatMap(([uid, pod]) => {
      const current = allowlistsOf(pod, by);
      const allowlists = current.length > 0 ? current : before?.get(uid);
      return allowlists ? [[uid, { ...pod, allowlists }] as const] : [];
    });
    admitted.set(node, new Map(watched.map(([uid, { allowlists }]) => [uid, allowlists])));
    return new Map(watched.sort(([a], [b]) => compareText(a, b)));
  }

  function assignmentFor(node: string): UseAssignment {
    const all = [...watchedOn(node).values()].map((pod) => podAssignment(pod, pods.hasEnded(pod)));
    return { revision: sha256(JSON.stringify(all)).slice(0, 32), pods: all };
  }

  /** What is said of a pod that this node was not told to watch is dropped. The node is answered once NATS has the rest. */
  async function takeTotals(node: string, { at, lacks, runs }: NodeTotals): Promise<object> {
    const [watched, named]: [ReturnType<typeof watchedOn>, NamedRun[]] = [watchedOn(node), []];
    for (const { pod: uid, position = -1, ...run } of runs) {
      const { placed, allowlists = [] } = watched.get(uid) ?? {};
      if (!placed) continue;
      const { namespace, name, declared } = placed;
      const workload = { namespace, ...((await ownersOf(placed)).at(-1) ?? { kind: "Pod", name }) };
      named.push({ ...run, workload, pod: name, container: declared[position]?.name ?? "", allowlists });
    }
    const live = [...watched.values()].flatMap((pod) =>
      pods.hasEnded(pod) ? [] : pod.placed.containers.map(({ id }) => id.slice(0, shortIdLength)),
    );
    const room = maxReportBytes - 32 * KiB;
    const [first = [], ...rest] = inBatches(
      named.filter((it) => jsonBytes(it) <= room),
      jsonBytes,
      room,
    );
    await report(node, { at, lacks, runs: first, live: live.slice(0, 1000) });
    for (const more of rest) await report(node, { at, lacks, runs: more });
    return {};
  }

  async function report(node: string, content: Pick<UseReport, "at" | "lacks" | "runs" | "live">): Promise<void> {
    await sender?.send("use", { node, reportedAt: clock.now(), ...content });
  }

  nodes.on("gone", (node) => {
    if (!admitted.delete(node)) return;
    report(node, { at: clock.now(), lacks: {}, runs: [], live: [] }).catch((error: unknown) =>
      log.warn({ node, error: messageOf(error) }, "cannot report that a node has gone"),
    );
  });
  return { assignmentFor, takeTotals };
}

function podAssignment({ placed, privileged }: ObservedPod, hasEnded: boolean): UseAssignment["pods"][number] {
  const spec = privileged?.workload.spec ?? { containers: [] };
  const fromHost = new Set(spec.volumes?.filter(({ hostPath }) => hostPath).map(({ name }) => name));
  const mounts = fromContainers(spec, ({ volumeMounts = [] }) => volumeMounts).filter(
    ({ mountPath }) => mountPath.length <= 1024,
  );
  const pathsOf = (isHost: boolean) =>
    unique(mounts.filter(({ name }) => fromHost.has(name) === isHost).map(({ mountPath }) => mountPath)).slice(
      0,
      maxMountsInPod,
    );
  return {
    uid: placed.uid,
    hasEnded,
    containers: placed.declared.map(({ name }) => placed.containers.find((it) => it.name === name)?.id ?? ""),
    hostMounts: pathsOf(true),
    otherMounts: pathsOf(false),
  };
}
