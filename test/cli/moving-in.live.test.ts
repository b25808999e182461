import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { workloadKinds } from "../../schemas/kubernetes/workload.ts";
import { addNamespaceTo, resourceOf } from "../support/cluster.ts";
import { hallpass } from "../support/command.ts";
import { controlPlaneFor } from "../support/control-plane.ts";
import { customResource, customResources } from "../support/custom-resources.ts";
import { cluster, describeWith } from "../support/needs.ts";
import { controllerFor, documentsIn, pod, yaml } from "../support/objects.ts";
import * as made from "../support/policy-engines.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(cluster, "check --cluster, beside other policy engines", () => {
  const workspace = testWorkspace();
  let [api, kubeconfig]: [KubeApi?, string?] = [];
  const check = (args, config = kubeconfig) => hallpass(["check", "--cluster", "--kubeconfig", config, ...args]);
  const report = async (args = [], config?) =>
    (await check(["--exempt-namespaces", "-o", "json", ...args], config)).json();
  const summary = ({ exemptNamespaces }) =>
    exemptNamespaces.flatMap(({ name, exclusions }) => exclusions.map((it) => `${name}: ${it.object} ${it.verdict}`));
  const create = (object) => api.put(resourceOf(object), object);

  /** Creates an object of a kind that the cluster does not have yet. */
  async function install(object) {
    const { apiVersion, kind, metadata } = object;
    const [[group, version], plural] = [apiVersion.split("/"), `${kind.toLowerCase()}s`];
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    await api.put(resources.crds, {
      metadata: { name: `${plural}.${group}` },
      spec: {
        group,
        names: { kind, plural },
        scope: metadata.namespace ? "Namespaced" : "Cluster",
        versions: [{ name: version, served: true, storage: true, schema }],
      },
    });
    const served = () => api.call({ path: `/apis/${apiVersion}` }).then(({ body }) => JSON.stringify(body), String);
    await expect.poll(served).toContain(`"${plural}"`);
    return api.put({ apiVersion, kind, plural, namespace: metadata.namespace }, object);
  }

  beforeAll(async () => {
    kubeconfig = await controlPlaneFor(workspace);
    api = new KubeApi({ kubeconfig });
    for (const name of ["tools", "quiet", "hallpass", "kyverno", "gatekeeper-system"]) await addNamespaceTo(api, name);
    const labels = { "pod-security.kubernetes.io/enforce": "privileged" };
    for (const name of ["tools", "quiet", "hallpass"])
      await api.apply(resources.namespaces, { metadata: { name, labels } });
    await create(controllerFor("Deployment", pod({ hostPID: false, metadata: { name: "web", namespace: "quiet" } })));
  });
  afterAll(() => {
    api?.close();
    return workspace.close();
  });

  test("an engine that is not installed is not mentioned", async () => {
    const { status, stdout, stderr } = await check([]);
    expect([status, stderr.trim().split("\n").length]).toEqual([0, 1]);
    expect(stdout).toContain("Exempt namespace quiet\n  No workload needs a pass.\n  Can go now:\n    - Pod Security");
    expect(stdout).toContain("no Pod Security label: default, gatekeeper-system,");
  });

  test("a Rollout that is scaled to zero needs its namespace's exclusions, and its pods are part of it", async () => {
    const { spec } = pod({ hostPID: false, container: { securityContext: { privileged: true } } });
    const rollout = await install(customResources(spec).Rollout);
    await install(made.clusterPolicy({ exclude: made.inNamespaces("tools") }));
    await install(made.policyException(made.inNamespaces("quiet")));
    await install(made.constraint({ excludedNamespaces: ["too*"] }));
    await install(made.gatekeeperConfig(["kube-system"]));
    await api.put(
      { ...resources.configMaps, namespace: "kyverno" },
      made.kyvernoConfigMap({ resourceFilters: "[*/*,kyverno,*]" }),
    );

    const found = await report();
    expect(found.unread).toEqual([]);
    expect(found.exemptNamespaces.at(-1).needPass).toEqual(["Rollout/agent"]);
    expect(summary(found)).toEqual([
      "kube-system: Config gatekeeper-system/config keep",
      "kyverno: ConfigMap kyverno/kyverno keep",
      "quiet: Namespace quiet removable",
      "quiet: PolicyException kyverno/agents removable",
      "tools: Namespace tools needs-passes",
      "tools: ClusterPolicy no-privilege needs-passes",
      "tools: K8sPSPPrivilegedContainer all needs-passes",
    ]);
    expect(summary(await report(["-n", "quiet"]))).toEqual(summary(found).filter((it) => it.startsWith("quiet")));

    const {
      apiVersion,
      kind,
      metadata: { name, uid },
    } = rollout;
    const ownerReferences = [{ apiVersion, kind, name, uid, controller: true }];
    await create(pod({ metadata: { name: "agent-x", ownerReferences } }));
    const listed = (await check(["-n", "tools", "-o", "json"])).json();
    expect(listed.map(({ kind, partOf }) => `${kind} of ${partOf}`)).toEqual([
      "Rollout of Rollout/agent",
      "Pod of Rollout/agent",
    ]);
  });

  test("someone who may list only workloads gets the verdict, and is told what was not read", async () => {
    const rules = [
      {
        apiGroups: ["", "apps", "batch", "auto.gke.io"],
        resources: [...workloadKinds.map(({ resource }) => resource), "workloadallowlists"],
        verbs: ["list"],
      },
    ];
    const metadata = { name: "reader" };
    await api.put(resources.clusterRoles, { metadata, rules });
    await api.put(resources.clusterRoleBindings, {
      metadata,
      roleRef: { kind: "ClusterRole", name: "reader" },
      subjects: [{ kind: "ServiceAccount", name: "default", namespace: "quiet" }],
    });
    const { body } = await api.call({
      method: "POST",
      path: "/api/v1/namespaces/quiet/serviceaccounts/default/token",
      body: {},
    });
    const [config] = documentsIn(readFileSync(kubeconfig));
    config.users[0].user = { token: body.status.token };
    const reader = workspace.folder.write("reader.yaml", yaml(config));

    await expect.poll(async () => (await check([], reader)).status).toBe(1);
    expect(await report([], reader)).toMatchObject({
      exemptNamespaces: [],
      unread: [
        "rollouts.argoproj.io",
        "namespaces",
        "clusterpolicys.kyverno.io",
        "k8spspprivilegedcontainers.constraints.gatekeeper.sh",
      ].map((name) => `${name} cannot be read: you lack the right`),
    });
  });

  test("a kind that makes pods later and is not read is named, in the advice too", async () => {
    await install(customResource("argoproj.io/v1alpha1", "CronWorkflow", {}));
    const { stdout, stderr } = await check(["-n", "quiet"]);
    expect(stderr).toContain("are not read: CronWorkflow.argoproj.io.");
    expect(stdout).toMatch(/Can go now:\n.*\n.*First look for CronWorkflow.argoproj.io/);
  });

  test("a SidecarSet needs the exclusions of the namespaces that it injects into", async () => {
    const { containers } = pod({ container: { securityContext: { privileged: true } } }).spec;
    const spec = { containers, namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "quiet" } } };
    await install(customResource("apps.kruise.io/v1alpha1", "SidecarSet", spec, { namespace: undefined }));
    for (const args of [[], ["-n", "quiet"]]) {
      const needing = (await report(args)).exemptNamespaces.filter((it) => it.needPass.includes("SidecarSet/agent"));
      expect(summary({ exemptNamespaces: needing })).toEqual([
        "quiet: Namespace quiet needs-passes",
        "quiet: PolicyException kyverno/agents needs-passes",
      ]);
    }
  });
});
