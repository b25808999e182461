import type * as z from "zod";
import { gatekeeperConfig, gatekeeperConstraint } from "../../schemas/kubernetes/policy-engines.ts";
import { workloadKinds } from "../../schemas/kubernetes/workload.ts";
import { formatField } from "../documents/problems.ts";
import { childrenOf, hasContent, itemsAt, textAt, valueAt } from "../documents/values.ts";
import { groupOf } from "../workload/api-groups.ts";
import { checksIn } from "./checks.ts";
import { type EngineObject, type EnginePolicy, type Exclusion, type Findings, titleOf } from "./exclusion.ts";
import { type Namespace, named, unselected } from "./namespaces.ts";

export const gatekeeperGroups = {
  constraints: "constraints.gatekeeper.sh",
  templates: "templates.gatekeeper.sh",
  config: "config.gatekeeper.sh",
  mutations: "mutations.gatekeeper.sh",
};

const ignoreLabel = "admission.gatekeeper.sh/ignore";

type Constraint = z.infer<typeof gatekeeperConstraint>;

export function readGatekeeper(objects: readonly EngineObject[], findings: Findings): void {
  const inGroup = (group: string) => objects.filter(({ apiVersion }) => groupOf(apiVersion) === group);
  const add = (exclusion: Omit<Exclusion, "engine">) =>
    findings.exclusions.push({ engine: "gatekeeper", ...exclusion });
  const templates = new Map(
    inGroup(gatekeeperGroups.templates).map((it) => [textAt(it, ["spec", "crd", "spec", "names", "kind"]), it]),
  );

  const all: EnginePolicy[] = [];
  for (const object of inGroup(gatekeeperGroups.constraints)) {
    const constraint = findings.read(gatekeeperConstraint, object);
    if (!constraint || !denies(constraint)) continue;
    const source = isAboutPods(constraint) ? sourceOf(object.kind, templates.get(object.kind)) : "";
    if (source === undefined) findings.cannotTell(object, "kind", "its ConstraintTemplate was not read");
    const checks = source ? checksIn(`${source} ${JSON.stringify(constraint.parameters ?? {})}`) : [];
    if (checks.length === 0) {
      findings.addOtherPolicy("gatekeeper");
      continue;
    }

    const { namespaces, excludedNamespaces, namespaceSelector } = constraint.match;
    const isInScope = named(namespaces.length > 0 ? namespaces : ["*"]);
    const policy: EnginePolicy = { checks, appliesTo: (namespace) => isInScope(namespace) !== undefined };
    const own = { object: titleOf(object), policies: [policy] };
    all.push(policy);
    add({ ...own, field: "spec.match.excludedNamespaces", form: "list", covers: named(excludedNamespaces) });
    if (namespaceSelector)
      add({ ...own, field: "spec.match.namespaceSelector", form: "list", covers: unselected(namespaceSelector) });
    for (const field of podExemptionsIn(constraint)) findings.namesNoNamespace(object, field);
  }

  if (inGroup(gatekeeperGroups.mutations).length > 0) findings.addOtherPolicy("gatekeeper");
  // Gatekeeper ignores a Config of any other name.
  const configs = inGroup(gatekeeperGroups.config).filter(({ metadata }) => metadata.name === "config");
  for (const { metadata } of configs) if (metadata.namespace) findings.homes.add(metadata.namespace);
  const wide = { policies: all, isEngineWide: true };
  add({
    ...wide,
    field: `metadata.labels["${ignoreLabel}"]`,
    form: "label",
    covers: ({ labels }) => (labels?.[ignoreLabel] === undefined ? undefined : "name"),
  });
  for (const object of configs)
    for (const [at, { excludedNamespaces, processes }] of findings.read(gatekeeperConfig, object)?.match.entries() ??
      [])
      if (processes.includes("*") || processes.includes("webhook"))
        add({
          ...wide,
          object: titleOf(object),
          field: `spec.match[${at}]`,
          form: "list",
          covers: named(excludedNamespaces),
        });
}

/** Gatekeeper's installation gives its own namespace this value. */
export const isGatekeeperHome = ({ labels }: Namespace) => labels?.[ignoreLabel] === "no-self-managing";

/** The fields that leave out some pods, in whatever namespace. */
function podExemptionsIn({ match, parameters }: Constraint): string[] {
  const inMatch = (["labelSelector", "name"] as const).filter((field) => hasContent(match[field]));
  const exempting = childrenOf(parameters).filter(
    ([key, it]) => /^(exempt|exclude)/.test(String(key)) && hasContent(it),
  );
  return [
    ...inMatch.map((field) => `spec.match.${field}`),
    ...exempting.map(([key]) => formatField(["spec", "parameters", key])),
  ];
}

function denies({ enforcementAction, scopedEnforcementActions }: Constraint): boolean {
  const isAdmission = ({ name }: { name: string }) => ["*", "validation.gatekeeper.sh", "vap.k8s.io"].includes(name);
  return enforcementAction === "scoped"
    ? scopedEnforcementActions.some((it) => it.action === "deny" && it.enforcementPoints.some(isAdmission))
    : enforcementAction === "deny";
}

function isAboutPods({ match }: Constraint): boolean {
  const isWorkload = (kind: string) => kind === "*" || workloadKinds.some((it) => it.kind === kind);
  return match.kinds.length === 0 || match.kinds.some(({ kinds }) => kinds.length === 0 || kinds.some(isWorkload));
}

/** The code of Gatekeeper's own library mentions every parameter that it could be given, so its names say more. */
function sourceOf(kind: string, template: EngineObject | undefined): string | undefined {
  if (kind.startsWith("K8sPSP")) return kind;
  const code = (target: unknown) => ["rego", "libs", "code"].map((field) => valueAt(target, [field]));
  // As JSON, a line break would run into the next line's first word.
  return template && JSON.stringify(itemsAt(template, ["spec", "targets"]).map(code)).replace(/\\[nt]/g, " ");
}
