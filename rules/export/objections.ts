import type { Waiver } from "../../schemas/config/source-config.ts";
import type { FieldPath } from "../../schemas/problem.ts";
import { type Allowlist, entryLists } from "../allowlist/compiled.ts";
import { isPattern } from "../allowlist/patterns.ts";
import { hostPort } from "../constraints/host-port.ts";
import { profiles } from "../constraints/profiles.ts";
import { formatField } from "../documents/problems.ts";
import { admitsOnlyDigests } from "../matching/image.ts";
import { unique } from "../text/order.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { exemptionsOnGke } from "./gke-document.ts";

/** Why an allowlist has no place on GKE, and what to do about it. */
export function objectionTo(allowlist: Allowlist, waived: readonly Waiver[]): string | undefined {
  return whyUnusable(allowlist) ?? whyWider(allowlist, waived);
}

/** No waiver helps with these, since GKE would refuse the file or its pods. */
function whyUnusable(allowlist: Allowlist): string | undefined {
  const { terms, document } = allowlist;
  if (terms.sidecar) return "GKE has no sidecar allowlists. Generate one for each whole pod that runs there";
  if (exemptionsOnGke(allowlist).length === 0)
    return "it has none of GKE's exemptions, so it would grant nothing there. Leave its file out of the export's paths";
  if (!/^\d+\.\d+\.\d+(-gke\.\d+)?$/.test(document.minGKEVersion || "0.0.0"))
    return "minGKEVersion is not a version of GKE. Write it like 1.35.0-gke.1000000, or remove it";
  const pattern = terms.patterns && ownPatterns(allowlist)[0];
  if (!pattern) return undefined;
  return `GKE takes no pattern in ${formatField(pattern)}. Write the value out, or move a credential to a Secret and generate it anew`;
}

/** The fields that hold a pattern by leave of `hallpass.io/patterns`. */
function ownPatterns({ document: { matchingCriteria: criteria }, terms }: Allowlist): FieldPath[] {
  const where = (texts: (string | undefined)[] | undefined, ...path: FieldPath) =>
    texts?.some((text) => isPattern(text ?? "")) ? [["matchingCriteria", ...path]] : [];
  const namesIn = (items?: { name: string }[]) => items?.map(({ name }) => name);
  const inContainers = entryLists.flatMap((list) =>
    (criteria[list] ?? []).flatMap((entry, at) => [
      ...where(entry.command, list, at, "command"),
      ...where(namesIn(entry.volumeMounts), list, at, "volumeMounts"),
      ...where(namesIn(entry.volumeDevices), list, at, "volumeDevices"),
      ...(terms.exact ? execHandlers : []).flatMap((it) =>
        where(it.commandOf(entry), list, at, ...it.field.split(".")),
      ),
    ]),
  );
  const inVolumes = (criteria.volumes ?? []).flatMap((it, at) => where([it.name, it.hostPath?.path], "volumes", at));
  return [...inContainers, ...inVolumes];
}

interface Limit {
  waiver: Waiver;
  /** Completes "GKE would not enforce …". */
  what: string;
  isIn(allowlist: Allowlist): unknown;
  /** Whether it is a usual part of a generated allowlist, so that waiving `exact` waives it in an exact one. */
  isPartOfPass?: true;
}

/** What Hallpass enforces and GKE does not. */
const unenforced: Limit[] = [
  { waiver: "exact", what: "its exact pod", isIn: ({ terms }) => terms.exact },
  { waiver: "namespaces", what: "its namespaces", isIn: ({ terms }) => terms.namespaces, isPartOfPass: true },
  {
    waiver: "holders",
    what: "its requesters",
    isIn: ({ terms }) => terms.requesters && !terms.requesters.items.includes("*"),
    isPartOfPass: true,
  },
  {
    waiver: "ports",
    what: "its host ports",
    isIn: ({ terms }) => terms.limits.has(hostPort.exemption),
    isPartOfPass: true,
  },
  {
    waiver: "fields",
    what: "hostUsers: false",
    isIn: ({ document }) => document.matchingCriteria.hostUsers === false,
    isPartOfPass: true,
  },
  {
    waiver: "fields",
    what: "its fsGroupChangePolicy",
    isIn: ({ document }) => document.matchingCriteria.securityContext?.fsGroupChangePolicy,
    isPartOfPass: true,
  },
  {
    waiver: "fields",
    what: "its limits on fields that GKE has no exemption for",
    isIn: ({ terms }) => [...terms.limits.keys()].some((name) => !isCheckedOnGke(name)),
    isPartOfPass: true,
  },
  { waiver: "images", what: "that images are given by digest", isIn: ({ terms }) => admitsOnlyDigests(terms) },
  {
    waiver: "images",
    what: "the registries of its binding",
    isIn: ({ terms }) => terms.bounds?.some((it) => it.registries),
  },
  {
    waiver: "namespaces",
    what: "the namespaces of its binding",
    isIn: ({ terms }) => terms.bounds?.some((it) => it.namespaces),
  },
];

/** Where GKE has the constraint and not our exemption, it refuses such a pod whatever the limit was. */
function isCheckedOnGke(exemption: string): boolean {
  return profiles.autopilot.some((constraint) => constraint.exemption === exemption);
}

function whyWider(allowlist: Allowlist, waived: readonly Waiver[]): string | undefined {
  const lost = unenforced
    .filter((limit) => limit.isIn(allowlist))
    .map(({ what, waiver, isPartOfPass }) => ({
      what,
      waiver: isPartOfPass && allowlist.terms.exact ? "exact" : waiver,
    }))
    .filter(({ waiver }) => !waived.includes(waiver));
  if (lost.length === 0) return undefined;
  const [what, waivers] = [lost.map((it) => it.what), unique(lost.map((it) => it.waiver))];
  return `GKE would not enforce ${what.join(", nor ")}. To export it anyway, add ${waivers.join(" and ")} to the export's waive`;
}
