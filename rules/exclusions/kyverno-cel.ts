import { kyvernoCelException, kyvernoCelPolicy } from "../../schemas/kubernetes/policy-engines.ts";
import { workloadKinds } from "../../schemas/kubernetes/workload.ts";
import { hasContent } from "../documents/values.ts";
import { checksIn, unknownCheck } from "./checks.ts";
import { type EngineObject, type EnginePolicy, type Findings, titleOf } from "./exclusion.ts";
import { named, unselected } from "./namespaces.ts";

// The kinds of the group policies.kyverno.io. Their CEL is never evaluated: only a plain test of the namespace is read.

interface CelPolicy extends EnginePolicy {
  name: string;
}

/** Returns the policies that refuse pods for their privileges. */
export function readKyvernoCel(objects: readonly EngineObject[], findings: Findings): EnginePolicy[] {
  const isException = ({ kind }: EngineObject) => kind === "PolicyException";
  const policies = objects.filter((it) => !isException(it)).flatMap((it) => readPolicy(it, findings) ?? []);
  for (const object of objects.filter(isException)) readException(object, policies, findings);
  return policies;
}

function readPolicy(object: EngineObject, findings: Findings): CelPolicy | undefined {
  if (!/^(Namespaced)?ValidatingPolicy$/.test(object.kind)) return findings.addOtherPolicy("kyverno");
  const spec = findings.read(kyvernoCelPolicy, object);
  if (!spec?.validationActions.includes("Deny") || spec.evaluation?.admission?.enabled === false) return undefined;
  const { namespaceSelector, resourceRules } = spec.matchConstraints;
  const isOfPods = (name: string) => name.startsWith("*") || workloadKinds.some(({ resource }) => resource === name);
  const source = [...spec.variables, ...spec.validations].map(({ expression }) => expression).join("\n");
  const checks = checksIn(source);
  if (checks.length === 0 || !resourceRules.some(({ resources }) => resources.some(isOfPods)))
    return findings.addOtherPolicy("kyverno");

  const { name, namespace } = object.metadata;
  const policy: CelPolicy = { name, checks, appliesTo: (it) => (namespace ?? it.name) === it.name };
  const add = (field: string, covers: ReturnType<typeof named>) =>
    findings.exclusions.push({
      engine: "kyverno",
      object: titleOf(object),
      field,
      form: "entry",
      covers,
      policies: [policy],
    });
  if (namespaceSelector) add("spec.matchConstraints.namespaceSelector", unselected(namespaceSelector));
  for (const field of ["objectSelector", "excludeResourceRules"] as const)
    if (hasContent(spec.matchConstraints[field])) findings.namesNoNamespace(object, `spec.matchConstraints.${field}`);
  for (const [at, { expression }] of spec.matchConditions.entries()) {
    const [field, test] = [`spec.matchConditions[${at}]`, namespaceTestIn(expression)];
    if (test?.isNegated) add(field, named(test.names));
    else if (!test) findings.cannotTell(object, field, "its CEL may exempt pods");
  }
  if (/namespace/i.test(source)) findings.cannotTell(object, "spec.validations", "its CEL reads the namespace");
  return policy;
}

function readException(object: EngineObject, all: CelPolicy[], findings: Findings): void {
  const spec = findings.read(kyvernoCelException, object);
  const lifted = all.filter(({ name }) => spec?.policyRefs.some((it) => it.name === name));
  if (!spec || lifted.length === 0) return;
  const tests = spec.matchConditions.map(({ expression }) => namespaceTestIn(expression));
  const at = tests.findIndex((test) => test && !test.isNegated);
  const test = tests[at];
  if (!test) {
    findings.cannotTell(object, "spec.matchConditions", "its CEL may exempt pods in any namespace");
    return;
  }
  const hasOthers = spec.policyRefs.some(({ name }) => !lifted.some((it) => it.name === name));
  const others: EnginePolicy = { checks: [unknownCheck], appliesTo: (it) => lifted.some((one) => one.appliesTo(it)) };
  findings.exclusions.push({
    engine: "kyverno",
    object: titleOf(object),
    field: `spec.matchConditions[${at}]`,
    form: "exception",
    covers: named(test.names),
    policies: hasOthers ? [...lifted, others] : lifted,
    isPartial: tests.length > 1,
  });
}

const subject = String.raw`(?:object\.metadata\.namespace|request\.namespace|namespaceObject\.metadata\.name)`;
const text = `["'][a-z0-9-]+["']`;
const comparison = new RegExp(`^${subject}(?:(==|!=)${text}|in\\[${text}(?:,${text})*,?\\])$`);

/** Reads `NAMESPACE == 'a'`, `!=`, `in ['a', 'b']`, and any of them inside `!( )`. */
function namespaceTestIn(expression: string): { names: string[]; isNegated: boolean } | undefined {
  const compact = expression.replace(/\s+/g, "");
  const inner = /^!\((.*)\)$/.exec(compact)?.[1];
  const match = comparison.exec(inner ?? compact);
  if (!match) return undefined;
  const names = [...compact.matchAll(/["']([^"',]+)["']/g)].flatMap(([, name]) => name ?? []);
  return { names, isNegated: (inner !== undefined) !== (match[1] === "!=") };
}
