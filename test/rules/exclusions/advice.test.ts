import { describe, expect, test } from "vitest";
import { adviseOnExclusions } from "../../../rules/exclusions/advice.ts";
import { readCustomResource } from "../../../rules/workload/custom/read.ts";
import { customResource } from "../../support/custom-resources.ts";
import { pod, workloadOf } from "../../support/objects.ts";
import {
  celException,
  clusterPolicy,
  constraint,
  constraintTemplate,
  gatekeeperConfig,
  inNamespaces,
  kyvernoConfigMap,
  noPrivilege,
  policyException,
  validatingPolicy,
} from "../../support/policy-engines.ts";

const resident = (name, fields, more = {}) => ({
  partOf: `Pod/${name}`,
  workload: workloadOf(pod({ hostPID: false, ...fields })),
  profile: "standard",
  isAdmitted: false,
  ...more,
});
const ordinary = resident("web", {}, { isAdmitted: true });
const privileged = resident("agent", { container: { securityContext: { privileged: true } } });
const withPass = { ...privileged, isAdmitted: true };
const onHost = resident("top", { hostPID: true });

function advise(objects, workloads = [ordinary], { labels = { team: "a" }, name = "tools", ...cluster } = {}) {
  const report = adviseOnExclusions({ namespaces: [{ name, labels }], objects, workloads, ...cluster });
  const { exclusions = [], ...namespace } = report.exemptNamespaces[0] ?? {};
  return { ...report, ...namespace, exclusions, verdicts: exclusions.map(({ verdict }) => verdict) };
}

const selector = (operator) => ({ matchExpressions: [{ key: "team", operator, values: ["a"] }] });
const excluding = (resources) => clusterPolicy({ exclude: { any: [{ resources }] } });
const audit = [{ action: "Audit", namespaces: ["tools"] }];

describe("Pod Security", () => {
  const labels = { "pod-security.kubernetes.io/enforce": "privileged" };

  test("a label that nothing needs can become baseline", () => {
    expect(advise([], [ordinary], { labels }).exclusions).toMatchObject([
      { verdict: "removable", step: expect.stringContaining("tools pod-security.kubernetes.io/enforce=baseline") },
    ]);
  });

  test("a label stays even when every workload has a pass, since baseline knows of none", () => {
    const [before, after] = [privileged, withPass].map((it) => advise([], [ordinary, it], { labels }));
    expect(before).toMatchObject({ needPass: ["Pod/agent"], havePass: [], verdicts: ["needs-passes"] });
    expect(after).toMatchObject({ needPass: [], havePass: ["Pod/agent"], verdicts: ["replaceable"] });
    for (const { exclusions } of [before, after]) expect(exclusions[0].step).toContain("Keep the label");
  });

  test("what baseline refuses and the profile does not still needs the label", () => {
    const tracer = { container: { securityContext: { capabilities: { add: ["SYS_PTRACE"] } } } };
    const workloads = [resident("tracer", tracer, { profile: "autopilot", isAdmitted: true })];
    expect(advise([], workloads, { labels })).toMatchObject({ needPass: [], verdicts: ["keep"] });
  });

  test("a static pod needs the label, and no pass", () => {
    const report = advise([], [{ ...withPass, isStatic: true }], { labels });
    expect(report).toMatchObject({ needPass: [], havePass: [], verdicts: ["replaceable"] });
  });

  test("nothing is removable while some workloads could not be read", () => {
    expect(advise([], [ordinary], { labels, lacksWorkloads: true }).verdicts).toEqual(["unknown"]);
  });

  test("a namespace without the label is not called exempt, nor safe", () => {
    expect(advise([], [privileged])).toMatchObject({ exemptNamespaces: [], unlabelledNamespaces: ["tools"] });
  });
});

test.each([
  ["spec.rules[0].exclude.any[0]", "Remove tools", [excluding({ namespaces: ["a", "tools"] })]],
  ["spec.rules[0].exclude.any[0]", "Narrow", [excluding({ namespaces: ["t??l*"], kinds: ["v1/Pod"] })]],
  ["spec.rules[0].exclude.any[0]", "selector", [excluding({ namespaceSelector: selector("In") })]],
  ["spec.rules[0].exclude", "names only tools", [clusterPolicy({ exclude: { resources: { namespaces: ["tools"] } } })]],
  ["spec.rules[0].exclude.all", "names only tools", [clusterPolicy({ exclude: { all: inNamespaces("tools").any } })]],
  [
    "spec.rules[0].match",
    "selector",
    [clusterPolicy({ match: { resources: { kinds: ["Pod"], namespaceSelector: selector("NotIn") } } })],
  ],
  [
    "spec.validationFailureActionOverrides[0]",
    "names only tools",
    [clusterPolicy({}, { validationFailureActionOverrides: audit })],
  ],
  [
    "spec.rules[0].validate.failureActionOverrides[0]",
    "names only tools",
    [
      clusterPolicy(
        { validate: { ...noPrivilege, failureAction: "Enforce", failureActionOverrides: audit } },
        { validationFailureAction: "Audit" },
      ),
    ],
  ],
  ["spec.match.any[0]", "names only tools", [clusterPolicy(), policyException(inNamespaces("tools"))]],
  [
    "spec.rules[0].exclude.any[0]",
    "names only tools",
    [clusterPolicy({ validate: { podSecurity: { level: "baseline" } }, exclude: inNamespaces("tools") })],
  ],
  [
    "spec.matchConditions[0]",
    "Remove tools",
    [validatingPolicy({ matchConditions: [{ expression: "!(request.namespace in ['a', \"tools\"])" }] })],
  ],
  [
    "spec.matchConditions[0]",
    "names only tools",
    [validatingPolicy(), celException("object.metadata.namespace == 'tools'")],
  ],
  [
    "data.resourceFilters",
    "Remove",
    [clusterPolicy(), kyvernoConfigMap({ resourceFilters: "[ReplicaSet,*,*] [*/*,tools,*]" })],
  ],
  ...[(it) => it, (it) => [it]].map((form) => [
    "data.webhooks",
    "selector",
    [clusterPolicy(), kyvernoConfigMap({ webhooks: JSON.stringify(form({ namespaceSelector: selector("NotIn") })) })],
  ]),
  ["spec.match.excludedNamespaces", "Narrow", [constraint({ excludedNamespaces: ["*ools"] })]],
  ["spec.match.namespaceSelector", "selector", [constraint({ namespaceSelector: selector("NotIn") })]],
  ["spec.match[0]", "Remove", [constraint(), gatekeeperConfig(["tools"], ["webhook"])]],
  [
    "spec.match.excludedNamespaces",
    "Remove",
    [
      constraint({ excludedNamespaces: ["tools"] }, {}, "Ours"),
      constraintTemplate("Ours", "c.securityContext.privileged"),
    ],
  ],
])("%s (%s) can go now, or waits for the workloads that need it: case %#", (field, step, objects) => {
  expect(advise(objects)).toMatchObject({
    exclusions: [{ field, verdict: "removable", step: expect.stringContaining(step) }],
    unread: [],
  });
  expect(advise(objects, [ordinary, privileged]).exclusions).toMatchObject([
    { verdict: "needs-passes", neededBy: ["Pod/agent"], step: expect.stringContaining("Do not remove this alone") },
  ]);
  expect(advise(objects, [withPass]).verdicts).toEqual(["replaceable"]);
});

test.each([
  ["another namespace", [excluding({ namespaces: ["tool"] }), constraint({ excludedNamespaces: ["tools-*"] })]],
  ["another kind", [excluding({ namespaces: ["tools"], kinds: ["Service", "Pod/exec"] })]],
  ["deletions", [excluding({ namespaces: ["tools"], operations: ["DELETE"] })]],
  ["a policy that audits", [clusterPolicy({ exclude: inNamespaces("tools") }, { validationFailureAction: "Audit" })]],
  [
    "a policy on labels",
    [clusterPolicy({ exclude: inNamespaces("tools"), validate: { pattern: { metadata: { labels: { a: "?*" } } } } })],
  ],
  [
    "a policy for other namespaces",
    [
      clusterPolicy({ match: inNamespaces("prod"), exclude: inNamespaces("tools") }),
      kyvernoConfigMap({ resourceFilters: "[*,tools,*]" }),
    ],
  ],
  [
    "an override behind one that enforces",
    [clusterPolicy({}, { validationFailureActionOverrides: [{ action: "Enforce", namespaces: ["*"] }, ...audit] })],
  ],
  ["a dry run", [constraint({ excludedNamespaces: ["tools"] }, { enforcementAction: "dryrun" })]],
  ["Gatekeeper's audit", [constraint(), gatekeeperConfig(["tools"], ["audit", "sync"])]],
  ["an engine with no policy", [gatekeeperConfig(["tools"]), kyvernoConfigMap({ resourceFilters: "[*,tools,*]" })]],
])("an exclusion for %s exempts nothing", (_, objects) => {
  expect(advise(objects)).toMatchObject({ exemptNamespaces: [], unread: [] });
});

test("an exclusion is held only against what its own policy checks", () => {
  const objects = ["K8sPSPPrivilegedContainer", "K8sPSPHostNamespace"].map((kind) =>
    constraint({ excludedNamespaces: ["tools"] }, {}, kind),
  );
  expect(advise(objects, [onHost])).toMatchObject({ needPass: ["Pod/top"], verdicts: ["removable", "needs-passes"] });
});

test.each([
  ["a field that must be set", { pattern: { spec: { hostPID: false } } }],
  ["dropped capabilities", { deny: { conditions: "securityContext.capabilities.drop" } }],
  ["another field of the pod", { pattern: { spec: { "=(hostPID)": false, "=(shareProcessNamespace)": false } } }],
  ["another field of a container", { cel: { expressions: [{ expression: "!has(s.hostPID) && !has(c.command)" }] } }],
  ["another type of volume", { pattern: { spec: { "=(volumes)": [{ "X(hostPath)": null, "X(nfs)": null }] } } }],
  [
    "a local seccomp profile",
    { pattern: { spec: { "=(securityContext)": { "=(seccompProfile)": { type: "Localhost" } } } } },
  ],
  ["images too", { pattern: { spec: { "=(hostPID)": false, containers: [{ image: "r.io/*" }] } } }],
])("a policy that asks for %s may refuse an ordinary pod", (_, validate) => {
  expect(advise([clusterPolicy({ validate, exclude: inNamespaces("tools") })]).verdicts).toEqual(["unknown"]);
});

test("a policy that is stricter than the profile is not replaced by passes", () => {
  const restricted = clusterPolicy({
    validate: { podSecurity: { level: "restricted" } },
    exclude: inNamespaces("tools"),
  });
  const adding = resident("ping", { container: { securityContext: { capabilities: { add: ["CHOWN"] } } } });
  expect(advise([restricted]).verdicts).toEqual(["keep"]);
  expect(advise([constraint({ excludedNamespaces: ["tools"] }, {}, "K8sPSPCapabilities")], [adding]).verdicts).toEqual([
    "keep",
  ]);
});

test("an exception that also lifts other rules is not called removable", () => {
  for (const rules of [["check", "labels"], ["*"]])
    expect(advise([clusterPolicy(), policyException(inNamespaces("tools"), rules)]).verdicts).toEqual(["unknown"]);
});

test("an exclusion of some pods says so", () => {
  expect(advise([excluding({ namespaces: ["tools"], names: ["agent-*"] })]).exclusions).toMatchObject([
    { partial: true },
  ]);
});

test("what turns off a whole engine can go only if that has no other policy, and never from the control plane", () => {
  const labels = { "admission.gatekeeper.sh/ignore": "yes" };
  const others = [constraint({}, {}, "Labels"), constraintTemplate("Labels", "metadata.labels")];
  const mutation = clusterPolicy({ validate: undefined, mutate: {} }, {}, "add-labels");
  expect(advise([constraint()], [], { labels }).verdicts).toEqual(["removable"]);
  expect(advise([constraint(), ...others], [], { labels }).verdicts).toEqual(["unknown"]);
  expect(advise([constraint()], [], { labels, lacksObjects: true }).verdicts).toEqual(["unknown"]);
  expect(advise([clusterPolicy(), mutation, kyvernoConfigMap({ resourceFilters: "[*,*,*]" })]).verdicts).toEqual([
    "unknown",
  ]);
  for (const name of ["kube-system", "gatekeeper-system"])
    expect(advise([constraint()], [], { labels, name }).verdicts).toEqual(["keep"]);
});

test.each([
  ["exclude.any[0]: it names no namespace", [clusterPolicy({ exclude: { any: [{ clusterRoles: ["admin"] }] } })]],
  ["its selector has a wildcard", [excluding({ namespaceSelector: { matchLabels: { team: "*" } } })]],
  ["a condition reads the namespace", [clusterPolicy({ preconditions: { all: [{ key: "{{request.namespace}}" }] } })]],
  ["spec.rules[0].exclude.any[0].resources.namespaces", [excluding({ namespaces: "tools" })]],
  ["its CEL may exempt pods", [validatingPolicy(), celException("request.namespace == 'tools' || true")]],
  ["data.webhooks", [clusterPolicy(), kyvernoConfigMap({ webhooks: "{" })]],
  ["spec.match: it is empty", [clusterPolicy(), policyException({ any: [] })]],
  ["spec.match.any[0]: it is empty", [clusterPolicy(), policyException({ any: [{ resources: { namespaces: [] } }] })]],
  [
    "podSecurity.exclude: it names no",
    [
      clusterPolicy({
        validate: { podSecurity: { level: "baseline", exclude: [{ controlName: "Host Namespaces" }] } },
      }),
    ],
  ],
  [
    "spec.rules[0].match: it names no",
    [clusterPolicy({ match: { resources: { kinds: ["Pod"], selector: selector("NotIn") } } })],
  ],
  [
    "a precondition may exempt",
    [clusterPolicy({ preconditions: { all: [{ key: "{{request.object.metadata.name}}" }] } })],
  ],
  [
    "objectSelector: it names no",
    [
      validatingPolicy({
        matchConstraints: { resourceRules: [{ resources: ["pods"] }], objectSelector: selector("NotIn") },
      }),
    ],
  ],
  ["spec.match.labelSelector: it names no", [constraint({ labelSelector: selector("NotIn") })]],
  [
    "spec.parameters.exemptImages: it names no",
    [constraint({ labelSelector: {} }, { parameters: { exemptImages: ["r.io/*"] } })],
  ],
  ["its ConstraintTemplate was not read", [constraint({ excludedNamespaces: ["tools"] }, {}, "Ours")]],
])("what is not understood is named: %s", (words, objects) => {
  expect(advise(objects)).toMatchObject({ exemptNamespaces: [], unread: [expect.stringContaining(words)] });
});

test("without a namespace's labels, names still count and selectors do not", () => {
  const objects = [constraint({ excludedNamespaces: ["tools"], namespaceSelector: selector("In") })];
  const report = advise(objects, [], { namespaces: [{ name: "tools" }] });
  expect(report).toMatchObject({ exclusions: [{ field: "spec.match.excludedNamespaces" }], unlabelledNamespaces: [] });
});

const entries = (...lists) => lists.map((namespaces) => ({ resources: { namespaces } }));
const excepting = (match) => [clusterPolicy(), policyException(match)];
const celTest = (test) => [validatingPolicy(), celException(`request.namespace ${test}`)];

test.each([
  ["only tools, so delete the PolicyException.", excepting(inNamespaces("tools"))],
  ["only tools, so delete the PolicyException.", celTest("== 'tools'")],
  [
    "only tools, so delete the PolicyException.",
    excepting({ all: [...entries(["tools"]), { resources: { names: ["a"] } }] }),
  ],
  ["would be left, delete the PolicyException.", celTest("in ['a', 'tools']")],
  ["would be left, delete the PolicyException.", excepting(inNamespaces("too*"))],
  ["or delete the PolicyException if that is its last entry.", excepting({ any: entries(["a"], ["tools"]) })],
  ["so remove the rule's whole exclude block.", [clusterPolicy({ exclude: { all: entries(["tools"], ["*"]) } })]],
  ["exclude block if that is its last entry.", [clusterPolicy({ exclude: { any: entries(["a"], ["tools"]) } })]],
  ["NotIn [tools], and keep the rest", [excluding({ namespaceSelector: selector("In") })]],
  ["selects tools as well as all that it does now", [constraint({ namespaceSelector: selector("NotIn") })]],
])("no removal leaves an exclusion that matches more: %s (case %#)", (words, objects) => {
  expect(advise(objects).exclusions).toMatchObject([{ verdict: "removable", step: expect.stringContaining(words) }]);
});

const inContainers = (fields) => ({
  pattern: { spec: { "=(initContainers)": [fields], containers: [{ name: "*", ...fields }] } },
});

test.each([
  { pattern: { spec: { "=(hostPID)": "false", "=(hostIPC)": "false", "=(hostNetwork)": "false" } } },
  { pattern: { spec: { "=(volumes)": [{ "X(hostPath)": "null" }] } } },
  {
    pattern: {
      "=(metadata)": { "=(annotations)": { "=(container.apparmor.security.beta.kubernetes.io/*)": "runtime/default" } },
    },
  },
  {
    deny: {
      conditions: {
        all: [
          { key: "{{ request.object.spec.[ephemeralContainers, containers][].securityContext.capabilities.add[] }}" },
        ],
      },
    },
  },
  inContainers({ "=(ports)": [{ "=(hostPort)": 0 }] }),
  inContainers({ "=(securityContext)": { "=(seccompProfile)": { "=(type)": "RuntimeDefault | Localhost" } } }),
  inContainers({ "=(securityContext)": { "=(windowsOptions)": { "=(hostProcess)": "false" } } }),
])("a policy in the style of baseline gets a verdict: case %#", (validate) => {
  expect(advise([clusterPolicy({ validate, exclude: inNamespaces("tools") })]).verdicts).toEqual(["removable"]);
});

test("a takeover says what it loosens, where the policy chooses the values", () => {
  const vpn = resident("vpn", { container: { securityContext: { capabilities: { add: ["NET_ADMIN"] } } } });
  const stepOf = (kind, parameters, it) =>
    advise([constraint({ excludedNamespaces: ["tools"] }, { parameters }, kind)], [it]).exclusions[0].step;
  expect(stepOf("K8sPSPCapabilities", { allowedCapabilities: [] }, vpn)).toMatch(/^The policy chooses.*SETUID/);
  expect(stepOf("K8sPSPPrivilegedContainer", {}, privileged)).toMatch(/^Once the passes/);
});

test.each(["kube-system", "kyverno", "gatekeeper-system", "policies"])("every exclusion of %s is kept", (name) => {
  const labels = { "pod-security.kubernetes.io/enforce": "privileged" };
  const objects = [
    clusterPolicy({ match: { resources: { kinds: ["Pod"], namespaceSelector: selector("In") } } }),
    constraint({ excludedNamespaces: [name] }),
    { ...kyvernoConfigMap({}), metadata: { name: "kyverno", namespace: "policies" } },
  ];
  expect(advise(objects, [], { name, labels }).verdicts).toEqual(["keep", "keep", "keep"]);
});

test.each([
  [{}, "needs-passes"],
  [{ namespace: "tools" }, "needs-passes"],
  [{ namespaceSelector: selector("In") }, "needs-passes"],
  [{ namespace: "other" }, "removable"],
  [{ namespaceSelector: selector("NotIn") }, "removable"],
])("a SidecarSet counts wherever it may inject: %j", (scope, verdict) => {
  const spec = { ...scope, containers: privileged.workload.spec.containers };
  const set = customResource("apps.kruise.io/v1alpha1", "SidecarSet", spec, { namespace: undefined });
  const [{ workload }] = readCustomResource(set).value.templates;
  expect(advise([excluding({ namespaces: ["tools"] })], [{ ...privileged, workload }]).verdicts).toEqual([verdict]);
});
