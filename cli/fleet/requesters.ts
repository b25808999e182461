import pMap from "p-map";
import type { Decision } from "../../rules/admission/decide.ts";
import type { Allowlist } from "../../rules/allowlist/compiled.ts";
import { collect } from "../../rules/collections/lists.ts";
import { AuditTrail, identityOf, type Usage } from "../../rules/holders/audit-trail.ts";
import { remediesFor } from "../../rules/holders/explain.ts";
import { firstHeld, serviceAccountIn } from "../../rules/holders/holders.ts";
import type { AllowlistIndex } from "../../rules/matching/allowlist-index.ts";
import { unique } from "../../rules/text/order.ts";
import { pluralize, printable, truncateList } from "../../rules/text/printable.ts";
import { describeWorkload, type Workload } from "../../rules/workload/workload.ts";
import { enforcementSettings } from "../../schemas/config/agent-config.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { readAgentConfig } from "../config/read.ts";
import { print, warn } from "../output/print.ts";
import { LiveCluster } from "../workloads/live-cluster.ts";
import type { WorkloadOptions } from "../workloads/read.ts";
import { readAuditTrail } from "./audit-trail.ts";
import { type FleetOptions, onlyClusters, readFleetConfig } from "./connect.ts";

export interface AuditTrailOptions extends FleetOptions {
  since?: Date;
  clusterName?: string;
}

interface RefusedRequester {
  user: string;
  allowlist: string | null;
  workloads: string[];
  lastSeen: string;
  /** Whether a group that the events do not name could make it a holder. */
  groupsUnknown: boolean;
  remedy: string[];
}

/** The requesters in a cluster's audit trail who could not do the same again. `today` is the verdict on each live workload. */
export async function refusedRequesters(
  since: Date,
  today: { workload: Workload; decision: Decision }[],
  allowlists: AllowlistIndex,
  options: AuditTrailOptions & WorkloadOptions,
): Promise<RefusedRequester[]> {
  const config = await readFleetConfig(options);
  const agent = options.agentConfig === undefined ? undefined : await readAgentConfig(options.agentConfig);
  const name = clusterIn(config, options.clusterName ?? agent?.cluster);
  const verdicts = new Map(today.map(({ workload, decision }) => [describeWorkload(workload), decision]));
  const auditTrail = new AuditTrail(agent?.enforcement ?? enforcementSettings.parse({}), verdicts);
  let count = 0;
  await readAuditTrail(config, name, since, (event) => {
    count++;
    if ((options.namespace ?? event.data.workload.namespace) === event.data.workload.namespace) auditTrail.add(event);
  });
  if (count === 0) warn(`the cluster ${name} has reported no decision since ${since.toISOString()}`);

  const gone = unique(auditTrail.usages.flatMap((it) => it.allowlists)).filter((it) => !allowlists.get(it));
  if (gone.length > 0)
    warn(
      `left out, as no longer installed: ${printable(truncateList(gone, 10).join(", "), 2000)}. Check who holds their successors`,
    );

  const cluster = new LiveCluster(options);
  const judge = async (usage: Usage): Promise<RefusedRequester[]> => {
    const own = collect(usage.allowlists, (it) => allowlists.get(it)).filter(({ terms }) => !terms.sidecar);
    if (usage.allowlists.length === 0) return [refusalOf(usage, undefined)];
    return own.length === 0 || (await firstHeld(own, identityOf(usage.user), cluster.mayUse))
      ? []
      : [refusalOf(usage, own[0])];
  };
  try {
    return (await pMap(auditTrail.usages, judge, { concurrency: 8 })).flat();
  } finally {
    cluster.close();
  }
}

function clusterIn(config: PipelineConfig, name: string | undefined): string {
  const [only, ...others] = onlyClusters(config, name === undefined ? undefined : [name]).clusters;
  if (only && others.length === 0) return only.name;
  throw new HallpassError(
    "usage",
    `The fleet has ${pluralize(config.clusters.length, "cluster")}. Give --cluster-name NAME.`,
  );
}

function refusalOf({ user, workloads, lastSeen }: Usage, allowlist: Allowlist | undefined): RefusedRequester {
  return {
    user,
    allowlist: allowlist?.name ?? null,
    workloads: [...workloads].sort(),
    lastSeen,
    groupsUnknown: allowlist !== undefined && !serviceAccountIn(user),
    remedy: allowlist
      ? remediesFor(user, allowlist)
      : [
          "To write an allowlist: hallpass generate --from-denials --namespace kube-system",
          "If this is your provider's add-on manager, name it under enforcement.addons.users.",
        ],
  };
}

export function printRequesters(refused: RefusedRequester[]): void {
  for (const { user, allowlist, workloads, lastSeen, remedy } of refused)
    print(
      "",
      `${printable(user, 400)} ${allowlist ? `does not hold ${allowlist}` : "has no allowlist in kube-system"}, and would be refused.`,
      `  Last seen at ${lastSeen}, for ${truncateList(workloads, 5).join(", ")}`,
      ...remedy,
    );
  print("", `${pluralize(unique(refused.map(({ user }) => user)).length, "requester")} would be refused.`);
  if (refused.some(({ groupsUnknown }) => groupsUnknown))
    print(
      "Events do not name a person's groups. Someone who is a holder through a group, as administrators often are, is listed too.",
    );
}
