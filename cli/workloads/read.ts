import { enforcementLevelByNamespace } from "../../rules/admission/enforcement.ts";
import type { InstalledAllowlist } from "../../rules/allowlist/change.ts";
import type { Family } from "../../rules/owners/families.ts";
import { RevisionHistories } from "../../rules/owners/revisions.ts";
import { quoted } from "../../rules/text/printable.ts";
import { Redactor } from "../../rules/text/redaction.ts";
import { uninjector } from "../../rules/workload/injected.ts";
import { namespaceOf, type Workload } from "../../rules/workload/workload.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { defaultProfile, type InjectorName, type ProfileName } from "../../schemas/kubernetes/profiles.ts";
import { dnsLabel } from "../../schemas/names.ts";
import type { FoundWorkload } from "./found.ts";
import { readWorkloads } from "./manifests.ts";

/** The options that `check` and `generate` share. */
export interface WorkloadOptions {
  cluster?: boolean;
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  profile?: ProfileName;
  injected?: InjectorName[];
  agentConfig?: string;
}

/** A workload to judge. */
export interface InputWorkload extends Partial<Omit<FoundWorkload, "workload">> {
  workload: Workload;
  profile: ProfileName;
  /** In a cluster: what it belongs to. */
  family?: Family;
  /** Its number, if it does not run but is kept for a rollback. */
  revision?: number;
}

interface Input {
  workloads: InputWorkload[];
  /** The cluster's allowlists. */
  installed: InstalledAllowlist[];
  /** What may make pods that are not among the workloads. */
  passedOver: string[];
  leftOut?: LeftOut;
}

/** What of a cluster is not among its workloads. */
export interface LeftOut {
  /** Hallpass's own. */
  namespace: string;
  staticPods: Workload[];
  /** A line for each custom kind or resource that could not be read. */
  unread: string[];
  /** The kinds that it serves, which can make pods later and are never read. */
  unreadKinds: string[];
}

/** Reads the workloads in manifests or in a cluster. `revisions` adds what that keeps for a rollback. */
export async function readInputWorkloads(
  manifests: string[],
  options: WorkloadOptions,
  { revisions = false } = {},
): Promise<Input> {
  refuseMisuse(manifests, options);
  const input = await readInput(manifests, options, revisions);
  if (input.workloads.some(({ workload }) => workload.custom))
    (await import("./custom-resources.ts")).noteOperators(input.workloads);
  return input;
}

async function readInput(manifests: string[], options: WorkloadOptions, revisions: boolean): Promise<Input> {
  const { exempt, prepare } = await settingsOf(options);
  if (!options.cluster) {
    const { found, passedOver } = await readWorkloads(manifests, options.namespace);
    return { workloads: found.map((it) => ({ ...it, ...prepare(it.workload) })), installed: [], passedOver };
  }

  const cluster = new (await import("./live-cluster.ts")).LiveCluster(options);
  try {
    const histories = revisions ? new RevisionHistories() : undefined;
    const { families, staticPods, unread, unreadKinds } = await cluster.workloads(exempt, histories);
    const workloadsIn = (family: Family): InputWorkload[] => [
      ...family.workloads.map((workload) => ({ family, ...prepare(workload) })),
      ...(histories?.of(family.uid) ?? []).map(({ number, workload }) => ({
        family,
        revision: number,
        ...prepare(workload),
      })),
    ];
    return {
      workloads: families.flatMap(workloadsIn),
      installed: await cluster.allowlists(),
      passedOver: [...(unread.length > 0 ? ["what could not be read"] : []), ...unreadKinds],
      leftOut: { namespace: exempt, staticPods, unread, unreadKinds },
    };
  } finally {
    cluster.close();
  }
}

async function settingsOf({ agentConfig, profile, injected = [] }: WorkloadOptions) {
  const agent =
    agentConfig === undefined ? undefined : await (await import("../config/read.ts")).readAgentConfig(agentConfig);
  const levelOf = agent && enforcementLevelByNamespace(agent.enforcement);
  const { presets = [], env = [], volumes = [] } = agent?.enforcement.injected ?? {};
  const uninject = uninjector({ presets: [...presets, ...injected], env, volumes });
  const redactor = new Redactor(agent?.enforcement.redact);
  return {
    exempt: agent?.namespace ?? "hallpass",
    prepare: (workload: Workload) => ({
      workload: { ...uninject(workload), redactor },
      profile: profile ?? levelOf?.(namespaceOf(workload)).profile ?? defaultProfile,
    }),
  };
}

function refuseMisuse(manifests: string[], { cluster = false, kubeconfig, context, namespace }: WorkloadOptions): void {
  const refuse = (message: string) => new HallpassError("usage", message);
  if (cluster === manifests.length > 0)
    throw refuse("Give manifests (files, folders, or - for standard input), or else --cluster.");
  if (!cluster && (kubeconfig ?? context) !== undefined) throw refuse("--kubeconfig and --context go with --cluster.");
  if (namespace !== undefined && !dnsLabel.safeParse(namespace).success) {
    throw refuse(`--namespace: ${quoted(namespace)} is not the name of a namespace.`);
  }
}
