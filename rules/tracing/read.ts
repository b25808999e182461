import type { Entry } from "../../schemas/catalog.ts";
import { type DocumentsIn, documentsIn } from "../../schemas/document-kinds.ts";
import { dnsLabel } from "../../schemas/names.ts";
import type { Flaw } from "../../schemas/problem.ts";
import { type PolicySpec, policyLimits, tracingPolicy } from "../../schemas/tracing-policy.ts";
import { sha256 } from "../catalog/keys.ts";
import { validate } from "../documents/validate.ts";
import { isRecord, unsetFields, valueAt } from "../documents/values.ts";
import { unique } from "../text/order.ts";
import { quoted } from "../text/printable.ts";
import { Faults } from "./faults.ts";
import { checkLists, readTargets } from "./hooks.ts";
import { type Policy, type Rule, wouldEnforce } from "./policy.ts";
import { readRule } from "./rule.ts";
import { readSelection } from "./selection.ts";

const selectorFields = ["hostSelector", "podSelector", "containerSelector"];

type PolicyReading = { policy: Policy; warnings: Flaw[]; flaws?: undefined } | { flaws: Flaw[] };

/** Reads a document, or the one that `Policy.document` holds. */
export function readPolicy(value: unknown): PolicyReading {
  const written = withNullSelectors(value);
  const parsed = validate(tracingPolicy(), written);
  if (parsed.flaws) return { flaws: parsed.flaws.map(asUnsupported) };

  const { apiVersion, kind, metadata, spec } = parsed.value;
  const faults = new Faults();
  const inSpec = faults.at("spec");
  const namespace = readNamespace(kind, valueAt(value, ["metadata", "namespace"]), faults.at("metadata", "namespace"));
  const selection = readSelection(spec, namespace, inSpec);
  checkLists(spec.lists, inSpec);
  const rules = readRules(spec, namespace, inSpec);
  const isMonitoring = readMode(spec.options, inSpec) === "monitor";
  if (wouldEnforce({ rules, isMonitoring })) refuseEmptyFilters(written, faults);
  if (faults.errors.length > 0) return { flaws: distinct(faults.errors) };

  const document = { apiVersion, kind, metadata: { ...metadata, namespace }, spec: valueAt(written, ["spec"]) };
  const policy = {
    id: sha256(JSON.stringify(document)).slice(0, 32),
    name: metadata.name,
    document,
    selection,
    isMonitoring,
    rules,
  };
  return { policy, warnings: distinct(faults.warnings) };
}

/** `NAMESPACE/NAME`, or the name alone. */
export function titleOf({ name, document }: Policy): string {
  return document.metadata.namespace ? `${document.metadata.namespace}/${name}` : name;
}

/** A field with no value is unset, but for the three selectors, where it selects nothing. */
export function withNullSelectors(value: unknown): unknown {
  const spec = valueAt(value, ["spec"]);
  if (!isRecord(value) || !isRecord(spec)) return value;
  const fields = Object.entries(spec).map(([key, field]) => [
    key,
    selectorFields.includes(key) ? (field ?? null) : field,
  ]);
  return { ...value, spec: Object.fromEntries(fields) };
}

/** To comment out a filter's entries would have Sigkill or Override act on everything. */
function refuseEmptyFilters(written: unknown, faults: Faults): void {
  for (const path of unsetFields(written).filter((path) => /^match(?!Actions)/.test(String(path.at(-1)))))
    faults
      .at(...path)
      .refuse("it has no entries, so it would pass everything to Sigkill or Override", "Fill it in, or remove it.");
}

/** Tetragon knows many fields that we do not, and to drop a filter is no remedy. */
function asUnsupported(flaw: Flaw): Flaw {
  if (flaw.message !== "unknown field" || !flaw.remedy.startsWith("Remove it.")) return flaw;
  return { ...flaw, message: "not supported", remedy: flaw.remedy.replace("Remove it.", "Do without it.") };
}

function readNamespace(kind: string, written: unknown, faults: Faults): string | undefined {
  if (kind === "TracingPolicy") {
    if (written)
      faults.refuse("a TracingPolicy covers every namespace", "Remove it, or write kind: TracingPolicyNamespaced.");
    return undefined;
  }
  if (!written) faults.warn("missing, so the policy covers the namespace default", "Add it.");
  const name = validate(dnsLabel, written || "default", faults.path);
  if (name.flaws) faults.errors.push(...name.flaws);
  return name.flaws ? "default" : name.value;
}

function readRules(spec: PolicySpec, namespace: string | undefined, faults: Faults): Rule[] {
  if (namespace && spec.uprobes.length > 0)
    faults.at("uprobes").refuse("a namespaced policy may not use uprobes", "Use a TracingPolicy with a podSelector.");
  const before = faults.errors.length;
  const targets = readTargets(spec, faults);
  if (targets.length === 0 && faults.errors.length === before)
    faults.refuse("the policy has no hook", "Add kprobes, tracepoints, lsmhooks or uprobes.");
  if (targets.length <= policyLimits.hooks) return targets.map((target) => readRule(target, spec.lists));
  return (
    faults.refuse(
      `the policy has ${targets.length} hooks, more than the limit of ${policyLimits.hooks}`,
      "Split it, or hook raw_syscalls with a list.",
    ) ?? []
  );
}

function readMode(options: PolicySpec["options"], faults: Faults): string | undefined {
  const modes = faults.each("options", options, ({ name, value }, at) => {
    if (name !== "policy-mode") return undefined;
    return ["monitor", "enforce"].includes(value)
      ? value
      : at.at("value").refuse(`${quoted(value)} is not a mode`, "Write monitor or enforce.");
  });
  if (unique(modes).length > 1) faults.at("options").refuse("policy-mode is given twice", "Keep one.");
  return modes[0];
}

/** An entry with a list of calls is read once for each. */
function distinct(flaws: Flaw[]): Flaw[] {
  return [...new Map(flaws.map((flaw) => [JSON.stringify(flaw), flaw])).values()];
}

export function policiesIn(entry: Pick<Entry, "content">): DocumentsIn<Policy> {
  return documentsIn(entry, "policy", (body) => {
    const read = readPolicy(body);
    return read.flaws ? read : { value: read.policy };
  });
}
