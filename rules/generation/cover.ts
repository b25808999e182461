import type { Container } from "../../schemas/kubernetes/workload.ts";
import { type Allowlist, type ContainerRule, entryLists } from "../allowlist/compiled.ts";
import { beforeAnyExpiry } from "../allowlist/expiry.ts";
import { hasImage } from "../matching/image.ts";
import { differences } from "../matching/match.ts";
import type { Family } from "../owners/families.ts";
import { requestedAllowlist, type Workload } from "../workload/workload.ts";
import { type GenerateOptions, generateAllowlist, type TargetWorkload } from "./generate.ts";
import { isVersionOf } from "./resemblance.ts";
import { widenAllowlist } from "./widen.ts";

/**
 * Allowlists that admit every target: `existing` first, each widened for the workloads that it is meant for,
 * and then a new one for each other workload, under a name that is not `taken`.
 */
export function coverWorkloads(
  targets: TargetWorkload[],
  existing: Allowlist[],
  options: GenerateOptions = {},
  taken: ReadonlySet<string> = new Set(),
): Allowlist[] {
  const byName = new Map(existing.map((allowlist) => [allowlist.name, allowlist]));
  const requestedNames = new Set(targets.flatMap(({ workload }) => requestedAllowlist(workload) ?? []));
  const workloadNames = new Set(targets.map(({ workload }) => workload.name));
  const shapes = new Set<string>();
  const byHead = new Map<TargetWorkload["head"], string>();

  for (const target of targets) {
    const { workload, head } = target;
    const resembled = () =>
      closest(
        target,
        existing.filter((it) => isMeantFor(it, target, workloadNames, targets.length)),
      );
    // Namespaces may each have an allowlist of their own for one sidecar.
    const meant =
      requestedAllowlist(workload) ??
      (target.isSidecar ? (resembled() ?? byHead.get(head)) : (byHead.get(head) ?? resembled()));
    const name =
      meant ??
      freeName(
        head ?? namedByPlace(workload),
        (name) => byName.has(name) || requestedNames.has(name) || taken.has(name),
      );
    const current = byName.get(name);
    const allowlist = current ? widenAllowlist(current, target, options) : generateAllowlist(target, name, options);

    // A dump holds a controller and its Pods, and one allowlist serves them all.
    const shape = JSON.stringify({ ...allowlist.document, metadata: allowlist.document.metadata.annotations });
    if (head) byHead.set(head, name);
    if (head || meant !== undefined || !shapes.has(shape)) byName.set(name, allowlist);
    shapes.add(shape);
  }
  return [...byName.values()];
}

/** Merging two unrelated workloads would give each the other's privileges. A lone workload needs less proof. */
function isMeantFor(
  allowlist: Allowlist,
  { workload, isSidecar = false }: TargetWorkload,
  workloadNames: ReadonlySet<string>,
  targets: number,
): boolean {
  if (allowlist.terms.sidecar !== isSidecar) return false;
  const resembles = (container: Container, rule: ContainerRule) => {
    const signs = [rule.entry.name === container.name, hasImage(container, rule)];
    return targets === 1 ? signs.includes(true) : !signs.includes(false);
  };
  const lists = isSidecar ? entryLists : (["containers"] as const);
  const isNextVersion = lists.every((list) =>
    (workload.spec[list] ?? []).every((it) => allowlist[list].some((rule) => isVersionOf(it, rule, allowlist))),
  );
  return (
    allowlist.name === workload.name ||
    (isNextVersion && (isSidecar || !workloadNames.has(allowlist.name))) ||
    lists.some((list) => workload.spec[list]?.some((it) => allowlist[list].some((rule) => resembles(it, rule))))
  );
}

function closest(target: TargetWorkload, allowlists: Allowlist[]): string | undefined {
  const ranked = allowlists.map((allowlist) => ({
    name: allowlist.name,
    count: differences({ ...target, allowlist }, beforeAnyExpiry).length,
  }));
  return ranked.sort(
    (a, b) => a.count - b.count || Number(b.name === target.workload.name) - Number(a.name === target.workload.name),
  )[0]?.name;
}

/** The templates of one custom resource are told apart by where they are: `ray-worker-1`. */
function namedByPlace(workload: Workload): Workload {
  if (!workload.custom?.hasSiblings) return workload;
  const words = workload.custom.path
    .split(/\W+|(?=[A-Z])/)
    .filter((it) => !/^(specs?|templates?|pod|group|)$/i.test(it));
  return { ...workload, name: [workload.name, ...words].join("-") };
}

/** Allowlists have no namespace, so two workloads of one name need telling apart. */
function freeName({ name, namespace, kind }: Family["head"], isTaken: (name: string) => boolean): string {
  const choices = [[name], [name, namespace], [name, namespace, kind]].map(objectNameFrom);
  const free = choices.find((choice) => choice !== "" && !isTaken(choice));
  if (free) return free;
  let count = 2;
  while (isTaken(`${choices.at(-1)}-${count}`)) count++;
  return `${choices.at(-1)}-${count}`;
}

function objectNameFrom(parts: (string | undefined)[]): string {
  const words = parts.join("-").normalize("NFKD").replace(/\p{M}/gu, "").slice(0, 240).toLowerCase();
  const labels = words.split(".").map((label) => label.replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, ""));
  return labels.filter(Boolean).join(".");
}
