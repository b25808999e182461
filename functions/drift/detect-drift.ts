import pMap from "p-map";
import { sha256 } from "../../rules/catalog/keys.ts";
import { inBatches, jsonBytes } from "../../rules/collections/lists.ts";
import {
  driftedImages,
  findingEvents,
  findingsFrom,
  foreignPrograms,
  lapses,
  withinRecordLimit,
} from "../../rules/drift/findings.ts";
import { keyOfWorkload, type WorkloadSummary, workloadSummaryFrom } from "../../rules/drift/stored-summary.ts";
import { reviewTags } from "../../rules/drift/tags.ts";
import type { Outgoing } from "../../rules/events/event.ts";
import { pluralize } from "../../rules/text/printable.ts";
import { isCurrentUse } from "../../rules/use/history.ts";
import { messageOf } from "../../schemas/errors.ts";
import { KiB } from "../../schemas/limits.ts";
import { records } from "../../schemas/nats/records.ts";
import { type ClusterFindings, driftResyncMs } from "../../schemas/records/findings.ts";
import { workloadSummaryRepeatMs } from "../../schemas/records/workload-summary.ts";
import { emit } from "../runtime/announce.ts";
import { type Clients, defineFunction } from "../runtime/function.ts";
import { listValues, readRecord } from "../runtime/records.ts";
import { schedule } from "../runtime/triggers.ts";
import { type Round, readAdvisoryEvidence, revisionsOf } from "./evidence.ts";

/** For each of a record's lists. */
const room = 200 * KiB;

/** Raises a finding where what runs is no longer what was approved, and clears it when its cause has gone. It acts on none. */
export const detectDrift = defineFunction({
  name: "detect-drift",
  uses: ["signing", "advisories"],
  on: schedule("detect-drift"),
  async handle(_tick, clients) {
    const round: Round = { known: await clients.advisories?.look().catch(messageOf), examined: new Map() };
    await pMap(clients.config.clusters, ({ name }) => examine(name, round, clients), {
      concurrency: 8,
      stopOnError: false,
    });
  },
});

async function examine(cluster: string, round: Round, clients: Clients): Promise<void> {
  const [now, { known }] = [clients.now(), round];
  const [{ value: before, revision, write }, revisions] = await Promise.all([
    readRecord(records.findings, { cluster }, clients),
    revisionsOf(cluster, clients),
  ]);
  const stamp = sha256(
    JSON.stringify([revisions, typeof known === "object" ? known.stamp : known, clients.keys.signer.keyId]),
  );
  // A program that has already gone is a finding for one round only.
  const isSettled = !before?.findings.some(({ kind }) => kind === "foreign-program");
  if (before ? stamp === before.stamp && isSettled && now < before.checkedAt + driftResyncMs : revisions[0] === 0)
    return;

  const summary = workloadSummaryFrom(await listValues(records.census, clients, cluster));
  const last = before ?? { cluster, findings: [], tags: [], seen: [], gaps: [] };
  const isUsable = summary?.isWhole && now < summary.heardAt + 3 * workloadSummaryRepeatMs;
  const { notes, lacksBuilds, ...next } = isUsable
    ? await judge(summary, last, round, clients)
    : {
        ...last,
        notes: [],
        lacksBuilds: false,
        gaps: ["it has no current census of its workloads, so its findings are as they were"],
      };
  await emit([...notes, ...findingEvents(last.findings, next.findings, revision, now)], clients);
  // A build's arrival does not change the stamp, so a cluster that waits for one has none.
  await write({ ...next, cluster, stamp: lacksBuilds ? "" : stamp, checkedAt: now });
}

type Judgement = Pick<ClusterFindings, "findings" | "tags" | "seen" | "gaps">;

async function judge(
  summary: WorkloadSummary,
  last: Judgement,
  round: Round,
  clients: Clients,
): Promise<Judgement & { notes: Outgoing[]; lacksBuilds: boolean }> {
  const [{ cluster, workloads, omitted }, now] = [summary, clients.now()];
  const nodes = await listValues(records.nodeUse, clients, cluster);
  const foreign = foreignPrograms(nodes, new Set(workloads.map(({ workload }) => keyOfWorkload(workload))), last.seen);
  const tags = reviewTags(summary, last.tags, now);
  const advised = await readAdvisoryEvidence(summary, last.findings, round, clients);
  const causes = [
    ...foreign.causes,
    ...driftedImages(workloads),
    ...lapses(workloads),
    ...tags.causes,
    ...advised.causes,
  ];
  const certain = findingsFrom(cluster, causes, last.findings, now);
  const ids = new Set(certain.map(({ id }) => id));
  const all = [...certain, ...advised.unsettled.filter(({ id }) => !ids.has(id))];
  const findings = withinRecordLimit(all, last.findings, room);
  const [remembered = []] = inBatches(tags.tags, jsonBytes, room);
  const blind = nodes.filter((it) => it.lacks.programs && isCurrentUse(it, now));
  const gaps = [
    advised.gaps,
    blind.length > 0
      ? `${pluralize(blind.length, "node")} cannot see which programs run: ${blind[0]?.lacks.programs}`
      : [],
    all.length > findings.length
      ? `there is no room for ${pluralize(all.length - findings.length, "more finding")}`
      : [],
    tags.tags.length > remembered.length ? "there is no room to remember every tag" : [],
    omitted > 0 ? `its census had no room for ${pluralize(omitted, "workload")}` : [],
  ].flat();
  return { findings, tags: remembered, seen: foreign.seen, gaps, notes: tags.notes, lacksBuilds: advised.lacksBuilds };
}
