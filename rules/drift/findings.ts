import type { Finding, FindingKind } from "../../schemas/records/findings.ts";
import type { ForeignRun, NodeUse } from "../../schemas/records/use.ts";
import type { CountedWorkload, WorkloadRef } from "../../schemas/records/workload-summary.ts";
import { isoTime } from "../../schemas/time.ts";
import { sha256 } from "../catalog/keys.ts";
import { collect, inBatches, jsonBytes } from "../collections/lists.ts";
import { makeEvent, type Outgoing } from "../events/event.ts";
import { printable } from "../text/printable.ts";
import { keyOfWorkload } from "./stored-summary.ts";

/** A finding, before it has a time. `key` tells it from the others of its kind in the same container. */
export interface Cause extends Omit<Finding, "id" | "cluster" | "raisedAt" | "apart"> {
  apart?: Finding["apart"];
  key: string;
}

export function lapses(workloads: readonly CountedWorkload[]): Cause[] {
  return collect(workloads, ({ workload, lapse, apart, allowlists, needs }): Cause | undefined => {
    if (!lapse) return undefined;
    const remedy =
      "Upload an allowlist for it, or remove it. Nothing is evicted, and where admission enforces, its next pod may be refused.";
    return {
      kind: "no-allowlist",
      key: "",
      workload,
      container: null,
      allowlists,
      apart,
      message: `${lapse}, and it needs ${needs.join(", ")}`,
      remedy,
    };
  });
}

export function driftedImages(workloads: readonly CountedWorkload[]): Cause[] {
  return admittedContainers(workloads).flatMap(({ about, container: { image, isPinned, runsAs } }) =>
    (isPinned ? runsAs : []).map((digest) => ({
      ...about,
      kind: "image-differs",
      key: digest,
      message: `${image} was admitted by its digest, and runs as ${digest}`,
      remedy:
        "Check the node and its registry mirror. An index's manifests count as it only if the pipeline has verified it.",
    })),
  );
}

/** Each container that matched an entry, with what a finding says of where it is. */
export function admittedContainers(workloads: readonly CountedWorkload[]) {
  return workloads.flatMap(({ workload, containers }) =>
    collect(containers, (container) => {
      const { name, pass } = container;
      return pass && { container, pass, about: { workload, container: name, allowlists: [pass.allowlist] } };
    }),
  );
}

const origins = { written: "which was written after it started", memory: "from memory" };

/** One that ended between two looks still raises a finding, which the next look clears. `seen` are those of the last look. */
export function foreignPrograms(
  nodes: readonly NodeUse[],
  running: ReadonlySet<string>,
  seen: readonly string[],
): { causes: Cause[]; seen: string[] } {
  const [known, all] = [new Set(seen), nodes.flatMap(({ foreign }) => foreign)];
  const idOf = ({ id, path }: ForeignRun) => sha256(`${id} ${path}`).slice(0, 12);
  const isOpen = (it: ForeignRun) =>
    !known.has(idOf(it)) || (it.endedAt === undefined && running.has(keyOfWorkload(it.workload)));
  const causes = all.filter(isOpen).map(
    ({ workload, container, allowlists, path, origin }): Cause => ({
      kind: "foreign-program",
      key: path,
      workload,
      container: container || null,
      allowlists,
      message: `it ran ${printable(path, 300)}, ${origins[origin]}`,
      remedy: "Find out who put it there. The finding clears when that container has gone.",
    }),
  );
  return { causes, seen: all.map(idOf).slice(0, 5000) };
}

/** One for each distinct cause, in the order of the causes. One that was raised before keeps its time. */
export function findingsFrom(
  cluster: string,
  causes: readonly Cause[],
  before: readonly Finding[],
  now: number,
): Finding[] {
  const [raised, findings] = [new Map(before.map(({ id, raisedAt }) => [id, raisedAt])), new Map<string, Finding>()];
  for (const { key, apart = null, ...cause } of causes) {
    const id = sha256(
      JSON.stringify([cluster, cause.kind, keyOfWorkload(cause.workload), cause.container, apart, key]),
    ).slice(0, 16);
    if (!findings.has(id)) findings.set(id, { id, cluster, apart, ...cause, raisedAt: raised.get(id) ?? isoTime(now) });
  }
  return [...findings.values()];
}

/** `revision` stands for `before`, so that a second try makes the same events. */
export function findingEvents(
  before: readonly Finding[],
  after: readonly Finding[],
  revision: number,
  now: number,
): Outgoing[] {
  const eventsFor = (name: "finding" | "cleared", these: readonly Finding[], others: readonly Finding[]) => {
    const known = new Set(others.map(({ id }) => id));
    return these
      .filter(({ id }) => !known.has(id))
      .map((it) => makeEvent(name, { key: [it.id, revision], subject: subjectOf(it.workload), time: now }, it));
  };
  return [...eventsFor("finding", after, before), ...eventsFor("cleared", before, after)];
}

export function subjectOf({ kind, namespace, name }: WorkloadRef): string {
  return `${kind}/${namespace}/${name}`;
}

const severity: readonly FindingKind[] = ["foreign-program", "image-differs", "no-allowlist", "tag-moved", "advisory"];

export function bySeverity(a: Finding, b: Finding): number {
  return severity.indexOf(a.kind) - severity.indexOf(b.kind);
}

/**
 * Those that a record has room for. One that has been raised keeps its place, so that it will be cleared too. Advisories
 * and what is listed apart have a room of their own, since there can be very many.
 */
export function withinRecordLimit(all: readonly Finding[], before: readonly Finding[], roomEach: number): Finding[] {
  const raised = new Set(before.map(({ id }) => id));
  const ordered = all.toSorted((a, b) => Number(raised.has(b.id)) - Number(raised.has(a.id)) || bySeverity(a, b));
  const isLesser = ({ kind, apart }: Finding) => kind === "advisory" || apart !== null;
  const lists = [ordered.filter((it) => !isLesser(it)), ordered.filter(isLesser)];
  return lists.flatMap((list) => inBatches(list, jsonBytes, roomEach)[0] ?? []);
}
