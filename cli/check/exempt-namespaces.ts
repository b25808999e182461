import { resources } from "../../clients/kubernetes/resources.ts";
import { append } from "../../rules/collections/lists.ts";
import {
  adviseOnExclusions,
  type ExclusionAdvice,
  type ExclusionReport,
  type ExemptNamespace,
  type JudgedWorkload,
} from "../../rules/exclusions/advice.ts";
import type { Namespace } from "../../rules/exclusions/namespaces.ts";
import { engineNames, type Verdict } from "../../rules/exclusions/steps.ts";
import { unique } from "../../rules/text/order.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import { namespaceOf } from "../../rules/workload/workload.ts";
import { defaultProfile } from "../../schemas/kubernetes/profiles.ts";
import { print, warn } from "../output/print.ts";
import { LiveCluster } from "../workloads/live-cluster.ts";
import type { OptionalReader } from "../workloads/optional-reader.ts";
import type { LeftOut, WorkloadOptions } from "../workloads/read.ts";
import { engineObjects } from "./engine-objects.ts";
import { isLive, type Result } from "./results.ts";

/** Reads what exempts a cluster's namespaces from other engines, and warns of what it cannot read. */
export async function readExemptNamespaces(
  results: Result[],
  leftOut: LeftOut,
  options: WorkloadOptions,
): Promise<ExclusionReport> {
  const workloads = [...results.filter(isLive).map(judged), ...leftOut.staticPods.map(judgedStatic)];
  const cluster = new LiveCluster(options);
  try {
    const reader = cluster.optionalReader();
    const namespaces = await readNamespaces(reader, workloads, options.namespace);
    const objects = await engineObjects(reader, options.namespace);
    const report = adviseOnExclusions({
      // Its workloads are not read, so it would look empty.
      namespaces: namespaces.filter(({ name }) => name !== leftOut.namespace),
      objects,
      workloads,
      lacksWorkloads: leftOut.unread.length > 0,
      unreadKinds: leftOut.unreadKinds,
      lacksObjects: reader.unread.length > 0,
    });
    const unread = [...reader.unread, ...report.unread];
    for (const line of unread) warn(`${line}. Exempt namespaces may be missed`);
    const kinds = leftOut.unreadKinds.map((kind) => `${kind} is not read: it can make pods later`);
    return { ...report, unread: [...leftOut.unread, ...kinds, ...unread] };
  } finally {
    cluster.close();
  }
}

function judged({ family, workload, profile, decision, before = decision }: Result): JudgedWorkload {
  const { kind, name } = family?.head ?? workload;
  return { partOf: `${kind}/${name}`, workload, profile, isAdmitted: before.allowed };
}

function judgedStatic(workload: JudgedWorkload["workload"]): JudgedWorkload {
  return { partOf: `Pod/${workload.name}`, workload, profile: defaultProfile, isAdmitted: true, isStatic: true };
}

/** Without the right to read them, the names of those that have workloads are still known. */
async function readNamespaces(
  reader: OptionalReader,
  workloads: JudgedWorkload[],
  only?: string,
): Promise<Namespace[]> {
  const resource = resources.namespaces;
  const objects = await (only === undefined ? reader.list({ resource }) : reader.get(resource, only));
  if (objects) return objects.map(({ metadata: { name, labels = {} } }) => ({ name, labels }));
  return unique(workloads.map(({ workload }) => namespaceOf(workload))).map((name) => ({ name }));
}

const headings: Record<Verdict, string> = {
  removable: "Can go now",
  "needs-passes": "Hallpass can take over once the passes exist",
  replaceable: "Hallpass can take over now",
  keep: "Keep",
  unknown: "Cannot tell",
};

const listed = (names: string[]) =>
  truncateList(names, 20)
    .map((name) => printable(name, 400))
    .join(", ");

export function printExemptNamespaces({ exemptNamespaces, unlabelledNamespaces }: ExclusionReport): void {
  for (const namespace of exemptNamespaces) print("", ...linesOf(namespace));
  if (unlabelledNamespaces.length > 0)
    print(
      "",
      `These namespaces have no Pod Security label: ${listed(unlabelledNamespaces)}.`,
      "They follow the API server's default, which Hallpass cannot read. Unless that was changed, it admits any pod.",
    );
}

function linesOf({ name, needPass, havePass, exclusions }: ExemptNamespace): string[] {
  return [
    `Exempt namespace ${name}`,
    ...(needPass.length > 0 ? [`  Needs a pass: ${listed(needPass)}`] : []),
    ...(needPass.length > 0 ? [`    To write them: hallpass generate --cluster --namespace ${name}`] : []),
    ...(havePass.length > 0 ? [`  Has a pass: ${listed(havePass)}`] : []),
    ...(needPass.length + havePass.length === 0 ? ["  No workload needs a pass."] : []),
    ...Object.entries(headings).flatMap(([verdict, heading]) => {
      const byStep = new Map<string, ExclusionAdvice[]>();
      for (const it of exclusions) if (it.verdict === verdict) append(byStep, it.step, it);
      const lines = [...byStep].flatMap(([step, group]) => [...group.map(describeExclusion), `      ${step}`]);
      return lines.length > 0 ? [`  ${heading}:`, ...lines] : [];
    }),
  ];
}

function describeExclusion({ engine, object, field, partial, neededBy }: ExclusionAdvice): string {
  const users = neededBy.length > 0 ? `, for ${listed(neededBy)}` : "";
  return `    - ${engineNames[engine]}: ${object}, ${field}${partial ? " (only some pods)" : ""}${users}`;
}
