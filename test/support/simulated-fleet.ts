import pMap from "p-map";
import { readPipelineConfig } from "../../cli/config/read.ts";
import { silentLog } from "../../clients/logs/silent.ts";
import { ensureStreams } from "../../clients/nats/streams.ts";
import { createClients } from "../../functions/hosts/clients.ts";
import { readSetup } from "../../functions/hosts/setup.ts";
import { publishKeyList } from "../../functions/reconcile/settings.ts";
import { emit } from "../../functions/runtime/announce.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { ensureKeys } from "../../infra/local/services/pipeline.ts";
import { keyFiles } from "../../infra/operator/layout.ts";
import { sign } from "../../rules/catalog/envelope.ts";
import { inBatches, jsonBytes } from "../../rules/collections/lists.ts";
import { findingsFrom, lapses } from "../../rules/drift/findings.ts";
import { makeEvent } from "../../rules/events/event.ts";
import { withRun } from "../../rules/use/history.ts";
import { KiB } from "../../schemas/limits.ts";
import { records } from "../../schemas/nats/records.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { idOfHistory } from "../../schemas/records/use.ts";
import { unitMs } from "../../schemas/time.ts";
import { entryWith, greedy, runOf, workloadSummaryOf } from "./drift.ts";
import { yaml } from "./objects.ts";

/**
 * A real NATS that holds the signed records which a fleet's workers would have written. No cluster or worker runs, so
 * the clusters fall silent after 90 s unless `beat` is called.
 */
export async function simulateFleet(workspace, clusters: string[], allowlists: string[]) {
  const { folder } = workspace;
  const nats = await startNats(workspace);
  ensureKeys(folder);
  const file = folder.write(
    "hallpass.yaml",
    yaml({
      version: 1,
      nats: { url: nats.url, credentials: nats.pipelineCredentials, observer: nats.observerCredentials },
      keys: keyFiles,
      sources: [{ name: "bucket", folder: "bucket", default: true }],
      clusters: clusters.map((name) => ({ name })),
    }),
  );
  const connection = await workspace.connect(nats.url, nats.pipelineCredentials);
  await ensureStreams(connection, 1);
  const clients = await createClients(await readSetup(await readPipelineConfig(file)), connection, silentLog);
  await publishKeyList(clients);
  const write = (subject: string, type, value) => clients.bus.publish(subject, sign(type, value, clients.keys.signer));
  const store = (type, id, value) => write(subjects.stateStore(type.key(id)), type, value);

  const generation = Date.now();
  const entries = allowlists.map((name) => ({ ...entryWith(`${name}.yaml`, greedy({ name }).allowlist), generation }));
  await pMap(entries, (entry) => write(subjects.catalogStore(records.entry.key(entry)), records.entry, entry), {
    concurrency: 16,
  });

  /** Each cluster has every file, but for a few that lag or have failed. */
  async function report(cluster: string, position: number) {
    const files = entries.map(({ source, path, content }, at) => {
      const trouble = position % 7 === 3 && (at + position) % Math.max(5, Math.floor(entries.length / 3)) === 0;
      const installed = { generation, sha256: content.upload.sha256 };
      if (!trouble) return { source, path, phase: "Installed", generation, installed };
      return at % 2
        ? { source, path, phase: "Pending", generation }
        : { source, path, phase: "Failed", generation, error: "its name is taken by another file" };
    });
    const shares = inBatches(files, jsonBytes, 160 * KiB);
    for (const [shard, files] of shares.entries()) {
      const follows = [{ source: "bucket", path: "", below: true }];
      const report = {
        cluster,
        generation: Date.now(),
        shard,
        shards: shares.length,
        follows,
        files,
        revocations: [],
        signers: [],
      };
      await store(records.clusterStatus, { cluster, shard }, { report, heardAt: Date.now() });
    }
  }

  /** It runs ten of the allowlists' workloads, and one in five clusters has a finding. */
  async function observe(cluster: string, position: number) {
    const own = entries.filter((_, at) => (at + position) % Math.ceil(entries.length / 10) === 0);
    const names = own.map(({ content }) => content.documents[0].name);
    const [at, workloads] = [
      Date.now(),
      workloadSummaryOf(
        names.map((name) => greedy({ name }).pod),
        own,
      ),
    ];
    await store(
      records.census,
      { cluster, part: 0 },
      {
        cluster,
        madeAt: at,
        heardAt: at,
        part: 0,
        parts: 1,
        omitted: 0,
        workloads,
        departed: [],
      },
    );
    const totals = {
      capabilities: { NET_ADMIN: 412, NET_RAW: 9 },
      probed: { SYS_ADMIN: 3 },
      mounts: { "/host/etc": { reads: 96, writes: 0 }, "/state": { reads: 5200, writes: 870 } },
    };
    const use = {
      cluster,
      node: "node-1",
      at,
      reportedAt: at,
      heardAt: at,
      lacks: {},
      foreign: [],
      runs: names.map((name) => runOf(name, totals, { since: at - 9 * unitMs.d })),
    };
    await store(records.nodeUse, { cluster, node: use.node }, use);
    for (const run of use.runs)
      await store(records.useHistory, { cluster, hash: idOfHistory(run) }, withRun(undefined, run, use));
    const causes = position % 5 === 1 ? lapses(workloadSummaryOf([greedy({ name: "legacy-agent" }).pod], [])) : [];
    await store(
      records.findings,
      { cluster },
      {
        cluster,
        stamp: "",
        checkedAt: at,
        findings: findingsFrom(cluster, causes, [], at - unitMs.h),
        gaps: [],
        tags: [],
        seen: [],
      },
    );
    const denial = {
      cluster,
      workload: { kind: "Deployment", namespace: "shop", name: "debug" },
      mode: position % 3 ? "enforce" : "warn",
      needs: ["autogke-disallow-privilege"],
      differences: [],
    };
    await emit(
      [makeEvent("denied", { key: [], subject: "debug", time: at - (position % 7) * unitMs.h }, denial)],
      clients,
    );
  }

  await pMap(clusters, observe, { concurrency: 8 });
  async function beat() {
    await pMap(clusters, report, { concurrency: 4 });
    await store(records.workerSettings, undefined, {
      hash: "",
      loadedAt: 0,
      seenAt: Date.now(),
      holdsMs: unitMs.h,
      trust: {},
    });
    await store(records.eventsArchived, undefined, { storedAt: 0, sequence: 0, ranAt: Date.now() });
  }
  await beat();
  return { clients, beat };
}
