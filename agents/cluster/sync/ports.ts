import type { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { modeByOwner } from "../../../rules/admission/enforcement.ts";
import type { SyncSettings } from "../../../schemas/config/agent-config.ts";
import { Latest } from "../runtime/latest.ts";
import type { Ports } from "../runtime/ports.ts";
import type { EnforcedWorkloads } from "../state/enforced-workloads.ts";
import type { Pods } from "../state/pods.ts";
import { type StateSecret, watchSecrets } from "../state/secrets.ts";
import type { ProcessPorts } from "../state/shared.ts";
import { type StoredCatalog, StoredCatalogReader } from "../state/stored-catalog.ts";
import { Synchronizers } from "../state/synchronizers.ts";
import type { Workloads } from "../state/workloads.ts";
import { CatalogFollower } from "./follower.ts";
import type { SyncResult } from "./progress.ts";
import { Replicas } from "./replicas.ts";
import { RevokedAllowlists } from "./revoked-allowlists.ts";
import { TagLearner } from "./tag-learner.ts";
import { Usage } from "./usage.ts";

export interface SyncPorts extends Ports {
  settings: SyncSettings;
  pods: Pods;
  workloads: Workloads;
  enforced: EnforcedWorkloads;
  /** The caches of the term in which this replica leads. */
  leader: Latest<LeaderPorts | undefined>;
}

export interface LeaderPorts extends SyncPorts {
  catalog: CatalogFollower;
  secrets: Reflector<StateSecret>;
  synchronizers: Synchronizers;
  replicas: Replicas;
  revoked: RevokedAllowlists;
  tags: TagLearner;
  usage: Usage;
  /** Verifies the Secrets, and brings `usage` up to date with them. */
  readStored(): StoredCatalog;
  /** What the files' controller last did. Nothing, while it is writing. */
  planned: Latest<SyncResult>;
  /** Its last result whose views have been written too. A change of the replicas counts as a change of this. */
  synced: Latest<SyncResult>;
}

export function syncPorts({ roles, shared, ...ports }: ProcessPorts): SyncPorts | undefined {
  const settings = ports.config.sync;
  if (!settings || !roles.includes("sync")) return undefined;
  const [pods, workloads, enforced] = [shared.pods(), shared.workloads(), shared.enforced()];
  return { ...ports, settings, pods, workloads, enforced, leader: new Latest() };
}

export function leaderPorts(ports: SyncPorts): LeaderPorts {
  const { config, enforced, leader, log, pods, root, signal } = ports;
  const modeOf = modeByOwner(config.enforcement, () => enforced.current ?? []);
  const usage = new Usage(pods, (namespace, owner) => modeOf(namespace, owner) === "enforce", ports.clock);
  const [secrets, revoked] = [watchSecrets(ports), new RevokedAllowlists(ports)];
  const reader = new StoredCatalogReader(root, config.cluster);
  const term: LeaderPorts = {
    ...ports,
    catalog: new CatalogFollower(root, config.cluster, log),
    secrets,
    synchronizers: new Synchronizers(ports),
    replicas: new Replicas(ports),
    revoked,
    tags: new TagLearner(pods, config.namespace, () => usage.allowlists, ports),
    usage,
    readStored() {
      const stored = reader.read(secrets.items);
      usage.update(stored, revoked.kept);
      return stored;
    },
    planned: new Latest(),
    synced: new Latest(),
  };
  // Replicas report after each few writes, and a status for each report would make a large sync quadratic.
  term.replicas.on("change", () => term.planned.current && term.synced.emit("change"));
  log.info("sync has started");
  leader.set(term);
  signal.addEventListener("abort", () => leader.set(undefined));
  return term;
}
