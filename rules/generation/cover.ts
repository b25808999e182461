import type { Container } from "../../schemas/workload.ts";
import type { Allowlist, ContainerRule } from "../allowlist/compiled.ts";
import { timeless } from "../allowlist/expiry.ts";
import { entryLists, requestedAllowlist } from "../matching/containers.ts";
import { imageMatches } from "../matching/image.ts";
import { differences } from "../matching/match.ts";
import type { Family } from "../workload/families.ts";
import { parseImage } from "../workload/image.ts";
import { type Applicant, type GenerateOptions, generateAllowlist } from "./generate.ts";
import { widenAllowlist } from "./widen.ts";

/**
 * Allowlists that admit every applicant: `existing` first, each widened for the workloads that it is meant for,
 * and then a new one for each other workload, under a name that is not `taken`.
 */
export function coverWorkloads(
  applicants: Applicant[],
  existing: Allowlist[],
  options: GenerateOptions = {},
  taken: ReadonlySet<string> = new Set(),
): Allowlist[] {
  const byName = new Map(existing.map((allowlist) => [allowlist.name, allowlist]));
  const requestedNames = new Set(applicants.flatMap(({ workload }) => requestedAllowlist(workload) ?? []));
  const shapes = new Set<string>();
  const byHead = new Map<Applicant["head"], string>();

  for (const applicant of applicants) {
    const { workload, head } = applicant;
    const meant =
      requestedAllowlist(workload) ??
      byHead.get(head) ??
      closest(
        applicant,
        existing.filter((it) => isMeantFor(it, applicant, applicants.length)),
      );
    const name =
      meant ?? freeName(head ?? workload, (name) => byName.has(name) || requestedNames.has(name) || taken.has(name));
    const current = byName.get(name);
    const allowlist = current
      ? widenAllowlist(current, applicant, options)
      : generateAllowlist(applicant, name, options);

    // A dump holds a controller and its Pods, and one allowlist serves them all.
    const shape = JSON.stringify({ ...allowlist.document, metadata: allowlist.document.metadata.annotations });
    if (head) byHead.set(head, name);
    if (head || meant !== undefined || !shapes.has(shape)) byName.set(name, allowlist);
    shapes.add(shape);
  }
  return [...byName.values()];
}

/** Merging two unrelated workloads would give each the other's privileges. A lone workload needs less proof. */
function isMeantFor(allowlist: Allowlist, { workload, isSidecar = false }: Applicant, applicants: number): boolean {
  if (allowlist.terms.sidecar !== isSidecar) return false;
  const resembles = (container: Container, { entry, image }: ContainerRule) => {
    const signs = [entry.name === container.name, imageMatches(parseImage(container.image), image, false)];
    return applicants === 1 ? signs.includes(true) : !signs.includes(false);
  };
  const lists = isSidecar ? entryLists : (["containers"] as const);
  return (
    allowlist.name === workload.name ||
    lists.some((list) => workload.spec[list]?.some((it) => allowlist[list].some((rule) => resembles(it, rule))))
  );
}

function closest(applicant: Applicant, allowlists: Allowlist[]): string | undefined {
  const ranked = allowlists.map((allowlist) => ({
    name: allowlist.name,
    count: differences({ ...applicant, allowlist }, timeless).length,
  }));
  return ranked.sort((a, b) => a.count - b.count)[0]?.name;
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
