import { rigourByNamespace } from "../../rules/admission/enforcement.ts";
import type { InstalledAllowlist } from "../../rules/allowlist/change.ts";
import { quoted } from "../../rules/text/printable.ts";
import { Redactor } from "../../rules/text/redaction.ts";
import type { Family } from "../../rules/workload/families.ts";
import { overlooking } from "../../rules/workload/injected.ts";
import { Histories } from "../../rules/workload/revisions.ts";
import { namespaceOf, type Workload } from "../../rules/workload/workload.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { dnsLabel } from "../../schemas/names.ts";
import { defaultProfile, type InjectorName, type ProfileName } from "../../schemas/profiles.ts";
import { type FoundWorkload, readWorkloads } from "./manifests.ts";

/** The options that `check` and `generate` share. */
export interface SubjectOptions {
  cluster?: boolean;
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  profile?: ProfileName;
  injected?: InjectorName[];
  agentConfig?: string;
}

/** A workload to judge. */
export interface Subject extends Partial<Omit<FoundWorkload, "workload">> {
  workload: Workload;
  profile: ProfileName;
  /** In a cluster: what it belongs to. */
  family?: Family;
  /** Its number, if it does not run but is kept for a rollback. */
  revision?: number;
}

/**
 * Reads the workloads in manifests or in a cluster. `installed` gives that cluster's allowlists, and `revisions` adds
 * what it keeps for a rollback.
 */
export async function readSubjects(
  manifests: string[],
  options: SubjectOptions,
  { revisions = false } = {},
): Promise<{ subjects: Subject[]; installed: InstalledAllowlist[] }> {
  refuseMisuse(manifests, options);
  const { exempt, prepare } = await settingsOf(options);
  if (!options.cluster) {
    const found = await readWorkloads(manifests, options.namespace);
    return { subjects: found.map((it) => ({ ...it, ...prepare(it.workload) })), installed: [] };
  }

  const cluster = new (await import("./live-cluster.ts")).LiveCluster(options);
  try {
    const histories = revisions ? new Histories() : undefined;
    const families = await cluster.families(exempt, histories);
    const subjectsIn = (family: Family): Subject[] => [
      ...family.workloads.map((workload) => ({ family, ...prepare(workload) })),
      ...(histories?.of(family.uid) ?? []).map(({ number, workload }) => ({
        family,
        revision: number,
        ...prepare(workload),
      })),
    ];
    return { subjects: families.flatMap(subjectsIn), installed: await cluster.allowlists() };
  } finally {
    cluster.close();
  }
}

async function settingsOf({ agentConfig, profile, injected = [] }: SubjectOptions) {
  const agent =
    agentConfig === undefined ? undefined : await (await import("./config.ts")).readAgentConfig(agentConfig);
  const rigourOf = agent && rigourByNamespace(agent.enforcement);
  const { presets = [], env = [], volumes = [] } = agent?.enforcement.injected ?? {};
  const overlook = overlooking({ presets: [...presets, ...injected], env, volumes });
  const redactor = new Redactor(agent?.enforcement.redact);
  return {
    exempt: agent?.namespace ?? "hallpass",
    prepare: (workload: Workload) => ({
      workload: { ...overlook(workload), redactor },
      profile: profile ?? rigourOf?.(namespaceOf(workload)).profile ?? defaultProfile,
    }),
  };
}

function refuseMisuse(manifests: string[], { cluster = false, kubeconfig, context, namespace }: SubjectOptions): void {
  const refuse = (message: string) => new HallpassError("usage", message);
  if (cluster === manifests.length > 0)
    throw refuse("Give manifests (files, folders, or - for standard input), or else --cluster.");
  if (!cluster && (kubeconfig ?? context) !== undefined) throw refuse("--kubeconfig and --context go with --cluster.");
  if (namespace !== undefined && !dnsLabel.safeParse(namespace).success) {
    throw refuse(`--namespace: ${quoted(namespace)} is not the name of a namespace.`);
  }
}
