import { type KyvernoPolicy, kyvernoException, kyvernoPolicy } from "../../schemas/kubernetes/policy-engines.ts";
import { valueAt } from "../documents/values.ts";
import { checksIn, type PolicyCheck, podSecurityChecks, unknownCheck } from "./checks.ts";
import { type EngineObject, type EnginePolicy, type Findings, titleOf } from "./exclusion.ts";
import {
  addExcluded,
  alternativesOf,
  emptyFieldsIn,
  hasWildcardSelector,
  isNamedIn,
  picksPods,
} from "./kyverno-filters.ts";
import { globMatcher, isSelected, type Namespace, scopeOf } from "./namespaces.ts";

// The kinds of the group kyverno.io: ClusterPolicy, Policy and PolicyException.

type Rule = KyvernoPolicy["rules"][number];

interface KyvernoRule extends EnginePolicy {
  /** As an exception writes them. */
  policyName: string;
  ruleName: string;
}

/** Returns the rules that refuse pods for their privileges. */
export function readKyvernoRules(objects: readonly EngineObject[], findings: Findings): EnginePolicy[] {
  const isException = ({ kind }: EngineObject) => kind === "PolicyException";
  const rules = objects
    .filter((it) => !isException(it))
    .flatMap((object) => {
      const policy = findings.read(kyvernoPolicy, object);
      return policy?.admission ? policy.rules.flatMap((_, at) => readRule(object, policy, at, findings) ?? []) : [];
    });
  for (const object of objects.filter(isException)) readException(object, rules, findings);
  return rules;
}

function readRule(
  object: EngineObject,
  policy: KyvernoPolicy,
  at: number,
  findings: Findings,
): KyvernoRule | undefined {
  const [rule, field] = [policy.rules[at], `spec.rules[${at}]`];
  // Older releases write a copy of each rule for the controllers into the policy.
  if (!rule || rule.name.startsWith("autogen-")) return undefined;
  if (!rule.validate) return findings.addOtherPolicy("kyverno");
  const match = alternativesOf(rule.match, `${field}.match`);
  const checks = checksOf(rule.validate, valueAt(object, ["spec", "rules", at, "validate"]));
  const { enforces, overrides } = actionsOf(policy, rule.validate, field);
  if (!enforces && !overrides.some((it) => it.enforces)) return undefined;
  if (match.length === 0 || checks.length === 0) return findings.addOtherPolicy("kyverno");

  const { name, namespace: own } = object.metadata;
  const isNamed = isNamedIn(match);
  const overrideIn = (namespace: Namespace) => overrides.find(({ covers }) => covers(namespace));
  const read: KyvernoRule = {
    policyName: own ? `${own}/${name}` : name,
    ruleName: rule.name,
    checks,
    appliesTo: (it) => (own ?? it.name) === it.name && isNamed(it) && (enforces || overrideIn(it)?.enforces === true),
  };
  const common = { engine: "kyverno" as const, object: titleOf(object), form: "entry" as const, policies: [read] };

  addExcluded(alternativesOf(rule.exclude, `${field}.exclude`), { object, policies: [read] }, findings);
  for (const override of overrides.filter((it) => !it.enforces))
    findings.exclusions.push({
      ...common,
      field: override.field,
      covers: (it) => (overrideIn(it) === override ? override.covers(it) : undefined),
    });
  const leavesOut = (namespace: Namespace) =>
    match.every(({ filters }) =>
      filters.some(
        ({ resources: it }) => it.namespaceSelector && isSelected(it.namespaceSelector, namespace) === false,
      ),
    );
  if (match.some(hasWildcardSelector)) findings.cannotTell(object, `${field}.match`, "its selector has a wildcard");
  else
    findings.exclusions.push({
      ...common,
      field: `${field}.match`,
      covers: (it) => (leavesOut(it) ? "unselected" : undefined),
    });
  noteUnplaced(object, rule, field, findings);
  return read;
}

/** Names what lets pods past a rule, and cannot be put down to a namespace. */
function noteUnplaced(object: EngineObject, rule: Rule, field: string, findings: Findings): void {
  const { match, preconditions, celPreconditions, validate } = rule;
  if (alternativesOf(match, field).every(({ filters }) => filters.some(picksPods)))
    findings.namesNoNamespace(object, `${field}.match`);
  if (validate?.podSecurity?.exclude.length) findings.namesNoNamespace(object, `${field}.validate.podSecurity.exclude`);
  const before = JSON.stringify([preconditions, celPreconditions]);
  if (/namespace/i.test(before + (validate ? conditionsOf(validate) : "")))
    findings.cannotTell(object, field, "a condition reads the namespace");
  else if (/metadata|image|userInfo|serviceAccount|roles/i.test(before))
    findings.cannotTell(object, field, "a precondition may exempt pods in any namespace");
}

function conditionsOf({ deny, cel, foreach }: NonNullable<Rule["validate"]>): string {
  return JSON.stringify([deny, cel, foreach], withoutMessages);
}

const withoutMessages = (key: string, value: unknown) => (/^(message|failureAction)/.test(key) ? undefined : value);

/** `written` still has its nulls, with which a pattern can forbid a field. */
function checksOf(validate: NonNullable<Rule["validate"]>, written: unknown): PolicyCheck[] {
  if (validate.podSecurity) return podSecurityChecks[validate.podSecurity.level];
  const source = JSON.stringify(written, withoutMessages);
  // In a pattern, a field without an anchor must be set.
  const isDemanding = /"(privileged|host[A-Z]\w+|procMount|capabilities|seLinuxOptions|appArmorProfile)":/.test(source);
  const checks = checksIn(source);
  return isDemanding && checks.length > 0 ? [...checks, unknownCheck] : checks;
}

/** The first override that covers a namespace decides, and a rule's own action comes before the policy's overrides. */
function actionsOf(policy: KyvernoPolicy, validate: NonNullable<Rule["validate"]>, ruleField: string) {
  const isEnforce = (action: string) => action.toLowerCase() === "enforce";
  const read = (overrides: KyvernoPolicy["validationFailureActionOverrides"], field: string) =>
    overrides.flatMap((it, at) =>
      it.namespaces.length > 0 || it.namespaceSelector
        ? { field: `${field}[${at}]`, enforces: isEnforce(it.action), covers: scopeOf(it) }
        : [],
    );
  return {
    enforces: isEnforce(validate.failureAction ?? policy.validationFailureAction),
    overrides: [
      ...read(validate.failureActionOverrides, `${ruleField}.validate.failureActionOverrides`),
      ...read(
        validate.failureAction ? [] : policy.validationFailureActionOverrides,
        "spec.validationFailureActionOverrides",
      ),
    ],
  };
}

function readException(object: EngineObject, rules: KyvernoRule[], findings: Findings): void {
  const exception = findings.read(kyvernoException, object);
  if (!exception) return;
  const lifted = exception.exceptions.map(({ policyName, ruleNames }) => {
    const [isPolicy, ruleTests] = [globMatcher(policyName), ruleNames.map(globMatcher)];
    const isRule = ({ ruleName }: KyvernoRule) =>
      ["", "autogen-", "autogen-cronjob-"].some((prefix) => ruleTests.some((test) => test(prefix + ruleName)));
    const found = rules.filter((rule) => isPolicy(rule.policyName) && isRule(rule));
    const isKnown = (name: string) =>
      found.some(({ ruleName }) => ruleName === name.replace(/^autogen-(cronjob-)?/, ""));
    return { found, hasOthers: !ruleNames.every(isKnown) || found.some((rule) => rule.policyName !== policyName) };
  });
  const policies: EnginePolicy[] = lifted.flatMap(({ found }) => found);
  if (policies.length === 0) return;
  // It may also lift rules that are not about privileges, and a workload may need it for those.
  const appliesTo = (namespace: Namespace) => lifted.some(({ found }) => found.some((it) => it.appliesTo(namespace)));
  if (lifted.some(({ hasOthers }) => hasOthers)) policies.push({ checks: [unknownCheck], appliesTo });
  for (const field of emptyFieldsIn(exception.match, "spec.match"))
    findings.cannotTell(object, field, "it is empty, so it may exempt every pod in the cluster");
  const isPartial = exception.conditions !== undefined || exception.podSecurity.length > 0;
  addExcluded(alternativesOf(exception.match, "spec.match"), { object, policies, isPartial }, findings);
}
