import { halted, promoted } from "../../rules/catalog/steps.ts";
import { append } from "../../rules/collections/lists.ts";
import { type ClusterView, clusterViews } from "../../rules/status/cluster-view.ts";
import { nextMove, RolloutProgress } from "../../rules/status/waves.ts";
import { records } from "../../schemas/nats/records.ts";
import { fileFilter } from "../../schemas/nats/subjects.ts";
import type { Entry } from "../../schemas/records/catalog.ts";
import type { ClusterStatus } from "../../schemas/records/state.ts";
import { allOf, type Clients, defineFunction } from "../runtime/function.ts";
import { listValues, mentioning, readRecord } from "../runtime/records.ts";
import { schedule } from "../runtime/triggers.ts";
import { publishStep } from "./change.ts";
import { isBehindArchive } from "./kept.ts";

/** Halts each rollout that a cluster objects to, and moves on each whose wave has baked. A report or an upload starts it too. */
export const advanceRollouts = defineFunction({
  name: "advance-rollouts",
  uses: ["archive", "signing"],
  on: schedule("advance-rollouts"),
  async handle(_tick, clients) {
    const entries = await rollingEntries(clients);
    if (entries.length === 0) return;
    const clusters = await readClusters(clients);
    await allOf(entries.map((entry) => advance(entry, clusters, clients)));
  },
});

async function advance(entry: Entry, clusters: ClusterView[], clients: Clients): Promise<void> {
  const { value: bake, write } = await readRecord(records.bake, entry, clients);
  const at = clients.now();
  const move = nextMove(new RolloutProgress(entry, clients.config, clusters), bake, at);
  if (!move) return;
  if (move.to === "bake") return void (await write(move.bake));
  if (move.to !== "halt" && (await isBehindArchive(entry, clients))) return;

  const author = { by: "hallpass", reason: move.reason, at };
  const take = (current: Entry) => (move.to === "halt" ? halted(current, author) : promoted(current, move.to, author));
  // A person's halt, or a new upload, may have come since the clusters were read.
  const result = await publishStep(
    entry,
    (current) => (current.generation === entry.generation ? take(current) : "it has changed"),
    clients,
  );
  if (typeof result !== "string")
    clients.log.info(
      { source: entry.source, path: entry.path, reason: move.reason },
      `${result.step?.action} a rollout`,
    );
}

async function rollingEntries(clients: Clients): Promise<Entry[]> {
  const filters = clients.config.sources
    .filter(({ waves }) => waves.length > 0)
    .map(({ name }) => fileFilter({ source: name, path: "", below: true }));
  const found = await Promise.all(filters.map((filter) => mentioning("candidates", records.entry, clients, filter)));
  return found.flat().filter(({ candidates }) => candidates);
}

async function readClusters(clients: Clients): Promise<ClusterView[]> {
  const statuses = new Map<string, ClusterStatus[]>();
  for (const status of await listValues(records.clusterStatus, clients))
    append(statuses, status.report.cluster, status);
  // Just after NATS has lost everything no cluster has reported, so one that has not is always in doubt.
  const now = clients.now();
  return clusterViews({ config: clients.config, statuses, since: now, now });
}
