import { isDeepStrictEqual } from "node:util";
import { crc32 } from "node:zlib";
import type { WatchPorts } from "../../../clients/kubernetes/reflector.ts";
import { highestOf } from "../../../rules/catalog/floors.ts";
import { fileId } from "../../../rules/catalog/paths.ts";
import { optsOut, ScopeFilter } from "../../../rules/nodes/scope.ts";
import { exists } from "../../../rules/sync/file-reports.ts";
import { type InstalledState, installedStateOf } from "../../../rules/sync/installed-state.ts";
import { compareText } from "../../../rules/text/order.ts";
import { namespaceOf } from "../../../rules/workload/workload.ts";
import type { ScopeSettings } from "../../../schemas/config/agent-config.ts";
import type { FileRef } from "../../../schemas/records/catalog.ts";
import { maxShards, reportEveryMs, type StatusReport } from "../../../schemas/records/reports.ts";
import type { Revocation } from "../../../schemas/records/revocation.ts";
import { maxReportBytes, type Reporter } from "../runtime/sender.ts";
import { watchOptOuts } from "../state/namespaces.ts";
import { secretNames } from "../state/secrets.ts";
import type { LeaderPorts } from "./ports.ts";
import { progressOf, type SyncResult, whyUnplanned } from "./progress.ts";

/** A file is `Pending` for a moment on its way in, which is not worth a report. */
const settleMs = 3000;

type Ports = WatchPorts &
  Pick<LeaderPorts, "api" | "catalog" | "config" | "pods" | "replicas" | "sender" | "synced" | "tags" | "usage">;

/** Tells the pipeline what the cluster has, in shards. A shard is sent when it changes. */
export function statusReporter(ports: Ports): Reporter<"status"> {
  const { api, clock, config, replicas, sender, synced } = ports;
  const unobserved = sender && config.gateway && unobservedPods(config.gateway.scope, ports);
  let [shards, unsettledSince]: [number, number?] = [1];
  return {
    name: "status",
    kind: "status",
    watches: [synced],
    warning: "cannot report, and will try again",
    collect(now) {
      // A cluster whose sync has stopped falls silent.
      if (!synced.current || now - synced.current.at > reportEveryMs || !replicas.hasSynced) return [];
      const { installed, isSettled } = statusOf(synced.current, ports, unobserved);
      unsettledSince = isSettled ? undefined : (unsettledSince ?? clock.monotonic());
      if (unsettledSince !== undefined && clock.monotonic() < unsettledSince + settleMs) return [];

      const parts = split(installed, shards);
      shards = parts.length;
      // Each heartbeat sends one more shard, in turn, so that traffic is the same for any size of cluster and a lost report
      // is made good. The name gives each cluster its own phase, so that a fleet does not report all at once.
      const heartbeats = Math.floor((synced.current.at + crc32(config.cluster)) / reportEveryMs);
      const result = synced.current;
      // The sender compares messages at generation 0. A change of these alone is not worth a report.
      const asides = (generation: number) =>
        generation > 0 && { sentAt: clock.now(), machineAheadMs: api.clock.aheadMs, heard: heardIn(result, ports) };
      return parts.map((part, shard) => ({
        key: String(shard),
        beat: Math.floor((heartbeats - shard) / shards),
        messages: (generation) => [{ generation, shard, shards: parts.length, ...part, ...asides(generation) }],
      }));
    },
  };
}

function statusOf(
  result: SyncResult,
  { config, replicas, tags, usage }: Ports,
  unobserved: (() => InstalledState["unobserved"]) | undefined,
): { installed: InstalledState; isSettled: boolean } {
  const { plan, secrets, stored } = result;
  function isObeyed({ target }: Revocation): boolean {
    const name = secretNames.revocation(target);
    const secret = secrets.get(name);
    if (!secret || !isDeepStrictEqual(secret.value.learned, tags.learnedFor(target))) return false;
    return replicas.obstacle(name, secret.version) === undefined && replicas.hasRegistered(secret.version);
  }
  const signed = [...stored.revocations.values()];
  const revocations = signed.flatMap(({ value }) => (isObeyed(value) ? usage.report(value) : []));
  if (!plan || !stored.settings) {
    const problem = whyUnplanned(result, config.cluster);
    return {
      installed: { follows: [], files: [], holds: [], revocations, signers: [], problem, admission: replicas.health },
      isSettled: false,
    };
  }
  const keyIds = [stored.settings, ...signed].map(({ keyId }) => keyId);
  const installed = {
    ...installedStateOf(plan, keyIds, progressOf(result, replicas)),
    revocations,
    unobserved: unobserved?.(),
    admission: replicas.health,
  };
  // A hold may end as soon as a path that is newly asked for has been read.
  const isPending =
    installed.files.some(({ phase }) => phase === "Pending") ||
    (plan.holds.size > 0 && !plan.selectors.every(result.hasRead));
  return { installed, isSettled: revocations.length === signed.length && !isPending };
}

/** The floors that its files' states do not show, for a pipeline that has lost its catalog. */
function heardIn({ plan, stored }: SyncResult, { catalog }: Ports): StatusReport["heard"] {
  if (!plan || !stored.settings) return undefined;
  const { generation: settings, sources } = stored.settings.value;
  const floors = [
    ...sources.flatMap(({ name }) => [...catalog.mirror.indexOf(name)].map(({ value }) => value)),
    ...[...catalog.mirror.entries.values()].map(({ value }) => value).filter((it) => !it.content && !it.refusal),
    ...[...plan.files.values()]
      .filter((file) => !exists(file))
      .map(({ notes }) => ({ source: notes.source, generation: notes.floor?.generation ?? 0 })),
  ];
  const highest = sources.map(({ name: source }) => ({
    source,
    generation: highestOf(floors.filter((it) => it.source === source).map(({ generation }) => generation)),
  }));
  return { settings, sources: highest.filter(({ generation }) => generation > 0) };
}

/** The pods that need an allowlist and have opted out of being observed. */
function unobservedPods(scope: ScopeSettings, ports: Ports): () => InstalledState["unobserved"] {
  const [namespaces, filter] = [watchOptOuts(ports), new ScopeFilter(scope)];
  return () => {
    const names = (ports.pods.running ?? []).flatMap(({ workload }) => {
      const namespace = namespaceOf(workload);
      const hasOptedOut = optsOut(workload.annotations) || namespaces.get(namespace) === true;
      const verdict = filter.verdictOn({ namespace, hasOptedOut, needsAllowlist: true });
      return verdict === "opted out" ? `${namespace}/${workload.name}` : [];
    });
    return { count: names.length, pods: names.sort(compareText).slice(0, 20) };
  };
}

/** Into `count` shards, or as many more as it takes for each to fit a report. */
export function split(installed: InstalledState, count: number): InstalledState[] {
  const shards = Array.from(
    { length: count },
    (): InstalledState => ({ ...installed, follows: [], files: [], holds: [], revocations: [] }),
  );
  const shardOf = (file: FileRef) => shards[crc32(fileId(file)) % count];
  for (const selector of installed.follows) shardOf(selector)?.follows.push(selector);
  for (const file of installed.files) shardOf(file)?.files.push(file);
  for (const hold of installed.holds) shardOf(hold)?.holds.push(hold);
  for (const it of installed.revocations) shards[crc32(it.target) % count]?.revocations.push(it);
  const fits = shards.every((part) => Buffer.byteLength(JSON.stringify(part)) <= maxReportBytes);
  return fits || count >= maxShards ? shards : split(installed, count * 2);
}
