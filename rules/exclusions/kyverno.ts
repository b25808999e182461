import { kyvernoSettings } from "../../schemas/kubernetes/policy-engines.ts";
import { hasContent } from "../documents/values.ts";
import { groupOf } from "../workload/api-groups.ts";
import { type EngineObject, type EnginePolicy, type Findings, titleOf } from "./exclusion.ts";
import { readKyvernoCel } from "./kyverno-cel.ts";
import { readKyvernoRules } from "./kyverno-rules.ts";
import { named, unselected } from "./namespaces.ts";

export const kyvernoGroups = { rules: "kyverno.io", cel: "policies.kyverno.io" };

/** Any ConfigMap among the objects is taken for Kyverno's own. */
export function readKyverno(objects: readonly EngineObject[], findings: Findings): void {
  const inGroup = (group: string) => objects.filter(({ apiVersion }) => groupOf(apiVersion) === group);
  const policies = [
    ...readKyvernoRules(inGroup(kyvernoGroups.rules), findings),
    ...readKyvernoCel(inGroup(kyvernoGroups.cel), findings),
  ];
  for (const object of objects.filter(({ kind }) => kind === "ConfigMap")) {
    if (object.metadata.namespace) findings.homes.add(object.metadata.namespace);
    if (policies.length > 0) readSettings(object, policies, findings);
  }
}

function readSettings(object: EngineObject, policies: EnginePolicy[], findings: Findings): void {
  const settings = findings.read(kyvernoSettings, object, "data");
  if (!settings) return;
  const common = { engine: "kyverno" as const, object: titleOf(object), policies, isEngineWide: true };
  const selector = settings.webhooks?.namespaceSelector;
  if (selector)
    findings.exclusions.push({ ...common, field: "data.webhooks", form: "list", covers: unselected(selector) });
  if (hasContent(settings.webhooks?.objectSelector)) findings.namesNoNamespace(object, "data.webhooks.objectSelector");

  // Each is [KIND,NAMESPACE,NAME]. The chart lists Kyverno's own objects by name, which exempts no namespace.
  const filters = [...settings.resourceFilters.matchAll(/\[([^[\]]*)\]/g)].map(([, it = ""]) => it.split(","));
  const whole = filters.filter(([kind = "", , name]) => name === "*" && isFilterOfPods(kind));
  const covers = named(whole.map(([, namespace = ""]) => namespace));
  findings.exclusions.push({ ...common, field: "data.resourceFilters", form: "filters", covers });
  if (/namespace/i.test(settings.matchConditions))
    findings.cannotTell(object, "data.matchConditions", "its CEL reads the namespace");
}

/** The chart filters ReplicaSets in every namespace, and their pods are still checked. */
function isFilterOfPods(kind: string): boolean {
  return /^(v1\/)?(Pod|\*|\*\/\*)$/.test(kind);
}
