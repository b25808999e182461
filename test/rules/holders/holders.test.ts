import { describe, expect, test } from "vitest";
import { maxEnforced, withEnforced } from "../../../rules/admission/addons.ts";
import { AuditTrail, identityOf } from "../../../rules/holders/audit-trail.ts";
import { remediesFor } from "../../../rules/holders/explain.ts";
import { indirectFilter, inputsBudget, withinBudget } from "../../../rules/holders/filter.ts";
import { inputsOf } from "../../../rules/holders/inputs.ts";
import { workloadKindOf } from "../../../rules/workload/read.ts";
import { enforcementSettings } from "../../../schemas/config/agent-config.ts";
import { allowlist, compiled, controllerFor, documentsIn, pod } from "../../support/objects.ts";

describe("a workload's inputs", () => {
  const inputs = (object) => inputsOf(workloadKindOf(object), object).map((key) => key.replace("tools/", ""));

  test("are all that its containers and volumes name, and no pull secret", () => {
    const object = pod({
      imagePullSecrets: [{ name: "pull" }],
      initContainers: [{ envFrom: [{ configMapRef: { name: "a" } }, { secretRef: { name: "b" } }] }],
      container: { env: [{ valueFrom: { configMapKeyRef: { name: "c" } } }] },
      ephemeralContainers: [{ env: [{ valueFrom: { secretKeyRef: { name: "d" } } }] }],
      volumes: [
        { configMap: { name: "e" } },
        { secret: { secretName: "f" } },
        { projected: { sources: [{ configMap: { name: "g" } }, { secret: { name: "h" } }] } },
        { csi: { nodePublishSecretRef: { name: "i" } } },
        { flexVolume: { secretRef: { name: "j" } } },
        { azureFile: { secretName: "k" } },
        { configMap: { name: '"] || true' } },
      ],
    });
    expect(inputs(object).sort()).toEqual([
      ...[..."aceg"].map((name) => `ConfigMap/${name}`),
      ...[..."bdfhijk"].map((name) => `Secret/${name}`),
    ]);
  });

  test("include the root certificate, unless its pods will have no token", () => {
    expect(inputs(controllerFor("CronJob", pod()))).toEqual(["ConfigMap/kube-root-ca.crt"]);
    expect(inputs(controllerFor("CronJob", pod({ automountServiceAccountToken: false })))).toEqual([]);
  });

  test("give way to their namespaces past the budget, largest first, and never to nothing", () => {
    const many = (namespace, length) => Array.from({ length }, (_, at) => `${namespace}/Secret/name-${at}`);
    const keys = [...many("a", 2), ...many("b", 4000), ...many("c", 1000)];
    expect(withinBudget(keys)).toEqual({ names: [...many("a", 2), ...many("c", 1000)], namespaces: ["b"] });
    const everywhere = Array.from({ length: 5000 }, (_, at) => `a-long-namespace-${at}/Secret/a`);
    for (const all of [keys, everywhere])
      expect(indirectFilter(all)[0].expression.length).toBeLessThan(inputsBudget + 2000);
    expect(indirectFilter(everywhere)[0].expression).toContain("'Secret'] ? (true)");
  });
});

test("a full list of kube-system's workloads loses what was deleted, then its oldest Job, and then refuses", () => {
  const full = Array.from({ length: maxEnforced }, (_, at) => `DaemonSet/${at}`);
  const lost = (list, exists) => list.filter((key) => !withEnforced(list, "Job/new", exists).includes(key));
  expect(lost(full, (key) => key !== full[3] && key !== full.at(-1))).toEqual([full[3]]);
  expect(lost(full.with(5, "Job/a").with(9, "Job/b"), () => true)).toEqual(["Job/a"]);
  expect(() => lost(full, () => true)).toThrow("limit of 300");
});

test.each(["alice", 'a"b, c', "group:x", "*"])("the line in a remedy adds %s, and no one else", (username) => {
  const before = compiled(allowlist({ annotations: { "hallpass.io/requesters": "^ci-\\d$" } }));
  const [annotations] = documentsIn(remediesFor(username, before)[1]);
  const { requesters } = compiled(allowlist({ annotations })).terms;
  expect([username, "ci-1", "other"].map((username) => requesters.includes({ username }))).toEqual([true, true, false]);
});

test("the audit trail is gathered by requester, without controllers, add-on managers and what was refused", () => {
  const today = new Map([["DaemonSet kube-system/covered", { allowed: true, allowlist: { name: "b" } }]]);
  const auditTrail = new AuditTrail(enforcementSettings.parse({}), today);
  const add = (type, user, data, namespace = "tools", name = "x") =>
    auditTrail.add({
      type: `io.hallpass.${type}.v1`,
      time: "2027",
      data: { user, differences: [], workload: { kind: "DaemonSet", namespace, name }, ...data },
    });
  for (const user of ["ci", "ci", "system:kube-controller-manager"]) add("admitted", user, { allowlist: "a" });
  add("connection", "dev", { permitted: true, allowlists: ["a", "b"] });
  add("connection", "refused", { permitted: false, allowlists: ["a"] });
  for (const mode of ["warn", "enforce"])
    add("denied", mode, { mode, closest: "a", differences: ["requester: no holder"] });
  add("denied", "elsewhere", { mode: "audit" });
  for (const user of ["aksService", "kubernetes-admin"])
    add("denied", user, { mode: "audit" }, "kube-system", "coredns");
  add("denied", "kubernetes-admin", { mode: "audit" }, "kube-system");
  add("denied", "ops", { mode: "audit" }, "kube-system", "covered");
  expect(auditTrail.usages.map(({ user, allowlists }) => `${user} ${allowlists}`)).toEqual([
    "ci a",
    "dev a,b",
    "kubernetes-admin ",
    "ops b",
    "warn a",
  ]);
  expect(identityOf("system:serviceaccount:a:b").groups).toContain("system:serviceaccounts:a");
});
