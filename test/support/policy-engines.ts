const object = (apiVersion, kind, name, spec, namespace?) => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
  spec,
});

export const inNamespaces = (...namespaces) => ({ any: [{ resources: { namespaces } }] });
export const noPrivilege = {
  message: "Hosts and images are not for you.",
  pattern: { spec: { containers: [{ "=(securityContext)": { "=(privileged)": "false" } }] } },
};

export function clusterPolicy(rule = {}, spec = {}, name = "no-privilege") {
  const rules = [
    { name: "check", match: { any: [{ resources: { kinds: ["Pod"] } }] }, validate: noPrivilege, ...rule },
  ];
  return object("kyverno.io/v1", "ClusterPolicy", name, { validationFailureAction: "Enforce", rules, ...spec });
}

export function policyException(match, ruleNames = ["check", "autogen-check"]) {
  const spec = { match, exceptions: [{ policyName: "no-privilege", ruleNames }] };
  return object("kyverno.io/v2", "PolicyException", "agents", spec, "kyverno");
}

export function validatingPolicy(spec = {}) {
  return object("policies.kyverno.io/v1", "ValidatingPolicy", "no-privilege", {
    matchConstraints: { resourceRules: [{ resources: ["pods"] }] },
    validations: [{ expression: "object.spec.containers.all(c, !c.?securityContext.?privileged.orValue(false))" }],
    ...spec,
  });
}

export function celException(expression: string) {
  const spec = { policyRefs: [{ name: "no-privilege", kind: "ValidatingPolicy" }], matchConditions: [{ expression }] };
  return object("policies.kyverno.io/v1", "PolicyException", "agents", spec, "kyverno");
}

export function kyvernoConfigMap(data) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "kyverno", namespace: "kyverno" }, data };
}

export function constraint(match = {}, spec = {}, kind = "K8sPSPPrivilegedContainer") {
  const kinds = [{ apiGroups: [""], kinds: ["Pod"] }];
  return object("constraints.gatekeeper.sh/v1beta1", kind, "all", { match: { kinds, ...match }, ...spec });
}

export function constraintTemplate(kind: string, rego: string) {
  const spec = { crd: { spec: { names: { kind } } }, targets: [{ rego }] };
  return object("templates.gatekeeper.sh/v1", "ConstraintTemplate", kind.toLowerCase(), spec);
}

export function gatekeeperConfig(excludedNamespaces: string[], processes = ["*"]) {
  const spec = { match: [{ excludedNamespaces, processes }] };
  return object("config.gatekeeper.sh/v1alpha1", "Config", "config", spec, "gatekeeper-system");
}
