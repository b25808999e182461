import { readFileSync } from "node:fs";
import pMap from "p-map";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hasStatus, KubeApi } from "../../clients/kubernetes/api.ts";
import { resourceOfKind, resources } from "../../clients/kubernetes/resources.ts";
import { childrenOf, valueAt } from "../../rules/documents/values.ts";
import { sharedFingerprintOf } from "../../rules/outage/fingerprint.ts";
import { nextPodOf } from "../../rules/outage/next-pod.ts";
import { workloadKindOf } from "../../rules/workload/read.ts";
import { podKind } from "../../schemas/kubernetes/workload.ts";
import { listAll, resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { corpusFiles, corpusPath } from "../support/corpus.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { controllerFor, decideOn, documentsIn, generated, pod, workloadOf, yaml } from "../support/objects.ts";
import { daemonSetController, driver, replicaOf } from "../support/replicas.ts";

const controllers = ["daemonset", "deployment", "replicaset", "replicationcontroller", "statefulset", "job"];
const simple = (kind, name, { container = {}, namespace = "tools", ...spec } = {}) =>
  controllerFor(kind, pod({ metadata: { name, namespace }, container: { image: name, ...container }, ...spec }));

const [stateful] = documentsIn(readFileSync(new URL("statefulset.yaml", import.meta.url)));
stateful.metadata.namespace = "tools";
const indexed = simple("Job", "indexed", { initContainers: [{ name: "first", image: "first" }] });
Object.assign(indexed.spec, { completionMode: "Indexed", completions: 1 });
const awkward = driver("awkward", { hostNetwork: true });
awkward.spec.template.spec.containers[1].args.push("'\"\\ two  spaces\n\t\x01\x7f é\u00a0\u200b😀 {ROWS} $& %s");
awkward.spec.template.metadata.annotations = { "cdi.k8s.io/gpu": "example.com/gpu=0", "hallpass.io/observe": "true" };

/** Near the most that is covered, which must also be within CEL's cost limit. */
const volumes = Array.from({ length: 30 }, (_, at) => ({ name: `v${at}`, emptyDir: {} }));
const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}` }));
const containers = Array.from({ length: 64 }, (_, at) => ({ name: `c${at}`, image: "large", volumeMounts }));

const unconfined = { securityContext: { appArmorProfile: { type: "Unconfined" } } };

const replaced = [
  simple("DaemonSet", "large", { volumes, containers }),
  awkward,
  stateful,
  indexed,
  simple("Deployment", "deployment", { automountServiceAccountToken: false }),
  simple("ReplicationController", "replication", { namespace: "strict" }),
  simple("Job", "job", { ...unconfined, container: unconfined }),
  simple("DaemonSet", "cni", { namespace: "kube-system" }),
];
const waiting = simple("DaemonSet", "gpu", { nodeSelector: { gpu: "yes" } });
const withPassword = simple("DaemonSet", "proxied", {
  container: { env: [{ name: "PROXY_PASSWORD", value: "hunter22" }] },
});

describeWith(clusterPrograms, "an outage", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  let [controller, expiresAt] = [];
  const [stored, allowlists] = [new Map(), new Map()];

  const run = (...args) => hallpass([...args, "--dir", it.stack.workspace.folder.root]);
  const podsIn = (namespace) => listAll(it.api, resourceOfKind(podKind, namespace));
  const podsOf = async ({ metadata: { name, namespace } }) =>
    (await podsIn(namespace)).filter(({ metadata }) => metadata.labels.app === name);
  const webhooks = async () => JSON.stringify((await it.api.get(resources.webhooks, "hallpass")).webhooks);
  const isCovered = async (name) => (await webhooks()).includes(stored.get(name).metadata.uid);

  /** `admitted`, `denied` by the agent, or `refused` for want of it. */
  const outcomeOf = (object, api = controller) =>
    api.dryRun(resourceOf(object), object).then(
      () => "admitted",
      (error) => {
        if (error.message.includes("failed calling webhook")) return "refused";
        if (error.message.includes("denied the request")) return "denied";
        if (hasStatus(error, 422) || hasStatus(error, 400) || hasStatus(error, 403)) return "invalid";
        throw error;
      },
    );
  const until = (isSo) => it.processes.waitUntil("clusterAgent", isSo);
  const nextOf = (name) => replicaOf(stored.get(name));

  async function approve(objects, annotations = {}, sender = it.api) {
    for (const object of objects) {
      const { name, namespace } = object.metadata;
      const document = generated(object, { profile: namespace === "strict" ? "restricted" : "standard" });
      Object.assign(document.metadata, { name, annotations: { ...document.metadata.annotations, ...annotations } });
      allowlists.set(name, document);
      it.upload(`${name}.yaml`, yaml(document));
    }
    for (const object of objects) {
      const isInstalled = (file) => file.filePath === `${object.metadata.name}.yaml` && file.phase === "Installed";
      await until(async () => (await it.files("all")).some(isInstalled));
      stored.set(object.metadata.name, await sender.put(resourceOf(object), object));
    }
  }

  async function addNode(name, labels = {}) {
    const node = await it.api.put(resources.nodes, { metadata: { name, labels } });
    await it.api.put(resources.nodes, { ...node, spec: {} }, node.metadata.resourceVersion);
  }

  beforeAll(async () => {
    it = await startCluster({ controllers, enforcement: { namespaces: { strict: { profile: "restricted" } } } });
    controller = new KubeApi({ kubeconfig: it.stack.description.kubeconfig, as: daemonSetController });
    for (const namespace of ["tools", "strict"]) await it.addNamespace(namespace);
    await it.sync("all", ["*"]);
    await addNode("first");
    await approve([
      ...replaced,
      waiting,
      withPassword,
      simple("DaemonSet", "revoked"),
      simple("DaemonSet", "injected"),
    ]);
  });
  afterAll(() => {
    controller?.close();
    return it?.stop();
  });

  describe("while the agent is up", () => {
    test.each(replaced.map((object) => [object.metadata.name, object]))(
      "the pod that is expected of %s is the one that its controller makes",
      async (_, object) => {
        await expect.poll(() => podsOf(object)).not.toEqual([]);
        const [made] = await podsOf(object);
        const [owner] = made.metadata.ownerReferences;
        const kind = workloadKindOf(owner);
        const live = await it.api.get(resourceOfKind(kind, made.metadata.namespace), owner.name);
        expect(sharedFingerprintOf(nextPodOf(kind, live, workloadOf(live))).text).toBe(sharedFingerprintOf(made).text);
      },
    );

    test("a covered pod is still judged, and is recorded once whether or not it is as approved", async () => {
      await expect.poll(() => isCovered("injected")).toBe(true);
      const decisions = async () =>
        readFileSync(it.processes.logOf("clusterAgent"), "utf8")
          .split("\n")
          .filter((line) => line.includes('"name":"once-'))
          .map((line) => JSON.parse(line).decision.outcome);
      const [same, altered] = [nextOf("injected"), nextOf("injected")];
      [same.metadata.name, altered.metadata.name] = ["once-same", "once-altered"];
      altered.spec.containers[0].command = ["sh"];
      expect([await outcomeOf(same), await outcomeOf(altered)]).toEqual(["admitted", "denied"]);
      await expect.poll(decisions).toEqual(["admitted", "denied"]);
    });

    test("what another webhook adds is learnt from a running pod", async () => {
      const injected = nextOf("injected");
      // No allowlist pins this, and the template has none. Its controller would delete a pod on no node of its own.
      injected.spec.containers[0].readinessProbe = { tcpSocket: { port: 15021 } };
      Object.assign(injected.metadata, { finalizers: ["example.com/keep"] });
      injected.spec.nodeName = "first";
      await controller.put(resourceOf(injected), injected);
      await expect.poll(webhooks).toContain("15021");
    });

    test("no credential is put in the webhooks, and status names the workload that has one", async () => {
      await expect
        .poll(async () => (await run("status")).stdout)
        .toContain("DaemonSet tools/proxied: containers[main].env[PROXY_PASSWORD].value looks like a credential");
      expect(await webhooks()).not.toContain("hunter22");
      expect(await it.metric("admission_uncovered_workloads")).toBe(1);
    });
  });

  describe("with every process of Hallpass killed", () => {
    beforeAll(async () => {
      if (process.env.HALLPASS_CORPUS) await approve(await vendorsDaemonSets());
      const manager = new KubeApi({ kubeconfig: it.stack.description.kubeconfig, as: "system:addon-manager" });
      await outputOf(
        it.kubectl(["create", "clusterrolebinding", "m", "--clusterrole=admin", "--user=system:addon-manager"]),
      );
      const addons = ["addon", "revoked-addon"].map((name) => simple("DaemonSet", name, { namespace: "kube-system" }));
      await approve(addons, {}, manager);
      await until(() => isCovered("revoked"));
      await outputOf(run("revoke", "revoked-addon", "--reason", "test", "--timeout", "60s"));

      expiresAt = Date.now() + 15_000;
      const expiry = { "hallpass.io/expires": new Date(expiresAt).toISOString().replace(/\.\d+/, "") };
      await approve([simple("DaemonSet", "expiring-addon", { namespace: "kube-system" })], expiry, manager);
      await approve([simple("DaemonSet", "expiring")], expiry);
      manager.close();
      await until(() => isCovered("expiring"));

      // Nothing waits between the confirmation and the end.
      await outputOf(run("revoke", "revoked", "--reason", "test", "--timeout", "60s"));
      await Promise.all(["clusterAgent", "worker", "nats"].map((name) => it.processes.stop(name, "SIGKILL")));
      expect(Object.keys(it.processes.pids)).toEqual(["controllerManager"]);
    });

    async function vendorsDaemonSets() {
      const all = corpusFiles("workloads").flatMap((file) => documentsIn(readFileSync(corpusPath(file))));
      const sets = all.filter(({ kind }) => kind === "DaemonSet");
      for (const [at, { metadata, spec }] of sets.entries()) {
        Object.assign(metadata, { name: `vendor-${at}`, namespace: "vendors" });
        Object.assign(spec.template.spec, {
          nodeSelector: { gpu: "yes" },
          affinity: undefined,
          priorityClassName: undefined,
        });
        await it.addNamespace(
          "vendors",
          spec.template.spec.serviceAccountName ?? spec.template.spec.serviceAccount ?? "default",
        );
      }
      return sets;
    }

    test("a pass that has not expired yet still admits", async () => {
      const outcomes = [await outcomeOf(nextOf("expiring")), await outcomeOf(nextOf("expiring-addon"))];
      expect(Date.now(), "the set-up took too long for this to be shown").toBeLessThan(expiresAt - 1000);
      expect(outcomes).toEqual(["admitted", "admitted"]);
    });

    test("each controller replaces its pods", async () => {
      const before = (await pMap(replaced, podsOf)).flat();
      for (const { metadata } of before)
        await it.api.delete(resourceOfKind(podKind, metadata.namespace), metadata.name);
      const isNew = ({ metadata }) => !before.some((old) => old.metadata.uid === metadata.uid);
      const counts = () => pMap(replaced, async (object) => (await podsOf(object)).filter(isNew).length);
      await expect.poll(counts).toEqual(replaced.map(() => 1));
    });

    test("a node that joins gets pods, even of a DaemonSet that never had one", async () => {
      expect(await podsOf(waiting)).toEqual([]);
      await addNode("second", { gpu: "yes" });
      await expect.poll(() => podsOf(waiting)).toHaveLength(1);
    });

    describeWith(["corpus"], "and", () => {
      test("so do vendors' DaemonSets, and none with another image", async () => {
        const names = [...stored.keys()].filter((name) => name.startsWith("vendor-"));
        expect(names.length).toBeGreaterThan(20);
        const owners = async () =>
          (await podsIn("vendors")).map(({ metadata }) => metadata.ownerReferences[0].name).sort();
        await expect.poll(owners).toEqual(names.toSorted());
        for (const altered of names.map(nextOf)) {
          altered.spec.containers[0].image += "x";
          expect(await outcomeOf(altered)).toMatch(/refused|invalid/);
        }
      });
    });

    test("a pod starts with or without what another webhook adds, and an ordinary one of a covered controller does too", async () => {
      const [plain, injected, ordinary] = [1, 2, 3].map(() => nextOf("injected"));
      injected.spec.containers[0].readinessProbe = { tcpSocket: { port: 15021 } };
      ordinary.spec.hostPID = false;
      expect(await pMap([plain, injected, ordinary], (object) => outcomeOf(object))).toEqual(Array(3).fill("admitted"));
    });

    test("a pod starts with its token as OpenShift adds it", async () => {
      const object = await asMade(awkward);
      const items = [{ key: "service-ca.crt", path: "service-ca.crt" }];
      token(object).projected.sources.push({ configMap: { name: "openshift-service-ca.crt", items } });
      expect(await outcomeOf(object)).toBe("admitted");
    });

    const container = (object) => object.spec.containers[0];
    const token = (object) => object.spec.volumes.find(({ projected }) => projected);
    test.each([
      ["another container", (it) => it.spec.containers.push({ name: "more", image: "more" })],
      ["an init container", (it) => (it.spec.initContainers = [{ name: "more", image: "more" }])],
      ["a field that the template lacks", (it) => (container(it).command = ["sh"])],
      ["a field of the pod that it lacks", (it) => (it.spec.hostPID = true)],
      ["a host name", (it) => (it.spec.hostname = "again")],
      ["another volume", (it) => it.spec.volumes.push({ name: "root", hostPath: { path: "/" } })],
      ["a claim of its own", (it) => it.spec.volumes.push({ name: "a", persistentVolumeClaim: { claimName: "a-" } })],
      ["another mount", (it) => container(it).volumeMounts.push({ name: "devices", mountPath: "/usr/bin" })],
      ["a Secret in its token's volume", (it) => token(it).projected.sources.push({ secret: { name: "x" } })],
      [
        "its token elsewhere too",
        (it) => container(it).volumeMounts.push({ name: token(it).name, mountPath: "/x", readOnly: true }),
      ],
      ["a part of its token", (it) => (container(it).volumeMounts.at(-1).subPath = "token")],
      ["another device", (it) => (it.metadata.annotations["cdi.k8s.io/more"] = "example.com/gpu=1")],
      [
        "an AppArmor annotation",
        (it) => (it.metadata.annotations["container.apparmor.security.beta.kubernetes.io/registrar"] = "unconfined"),
      ],
      ["the label of another allowlist", (it) => (it.metadata.labels["cloud.google.com/matching-allowlist"] = "gpu")],
      ["another namespace", (it) => (it.metadata.namespace = "strict")],
      ["another covered owner", (it) => (it.metadata.ownerReferences[0].uid = stored.get("gpu").metadata.uid)],
      ["an unknown owner", (it) => (it.metadata.ownerReferences[0].uid = crypto.randomUUID())],
      ["an owner that is not its controller", (it) => delete it.metadata.ownerReferences[0].controller],
    ])("a pod with %s is refused", async (_, alter) => {
      const object = await asMade(awkward);
      expect(await outcomeOf(object)).toBe("admitted");
      alter(object);
      expect(await outcomeOf(object)).toBe("refused");
    });

    /** A pod that its controller has made, to send again. */
    async function asMade(object) {
      const [{ metadata, spec }] = await podsOf(object);
      const { namespace, labels, annotations, ownerReferences } = metadata;
      const name = "again";
      const again = {
        apiVersion: "v1",
        kind: "Pod",
        metadata: { name, namespace, labels, annotations, ownerReferences },
        spec,
      };
      return JSON.parse(JSON.stringify(again).replaceAll(metadata.name, name));
    }

    test.each([awkward, stateful, indexed].map((object) => [object.metadata.name, object]))(
      "whatever one value of %s's pod is changed or left out, it starts only if the rules admit it",
      async (name, object) => {
        const made = await asMade(object);
        expect(await outcomeOf(made)).toBe("admitted");
        const paths = pathsIn(made).filter((path) => path.length > 1 && path[1] !== "namespace");
        const variants = paths.flatMap((path) => [changed(made, path, other), changed(made, path, () => undefined)]);
        async function check(body) {
          const outcome = await outcomeOf(body);
          if (outcome !== "admitted") return outcome;
          const path = "/api/v1/namespaces/tools/pods";
          const filledIn = await controller.call({ method: "POST", path, query: { dryRun: "All" }, body });
          expect(decideOn(filledIn.body, [allowlists.get(name)]).allowed, JSON.stringify(body)).toBe(true);
          return outcome;
        }
        const outcomes = await pMap(variants, check, { concurrency: 4 });
        expect(outcomes.filter((it) => it === "refused").length).toBeGreaterThan(10);
      },
    );

    test("the same pod is refused from anyone but a controller", async () => {
      expect(await outcomeOf(nextOf("gpu"), it.api)).toBe("refused");
    });

    test("a new or changed workload is refused, even if an allowlist would admit it", async () => {
      expect(await outcomeOf({ ...waiting, metadata: { name: "copy", namespace: "tools" } }, it.api)).toBe("refused");
      for (const name of ["daemonset/gpu", "deployment/deployment"])
        expect((await it.kubectl(["-n=tools", "set", "image", name, "main=other"])).stderr).toContain(
          "failed calling webhook",
        );
    });

    test("a revoked pass admits nothing, even for an add-on, and nor does one that is not covered", async () => {
      const outcomes = await pMap(["revoked", "revoked-addon", "proxied", "addon"], (name) => outcomeOf(nextOf(name)));
      expect(outcomes).toEqual(["refused", "refused", "refused", "admitted"]);
    });

    test("a pass that expires admits no more, whatever time its pod claims", async () => {
      for (const name of ["expiring", "expiring-addon"]) {
        const backdated = nextOf(name);
        backdated.metadata.creationTimestamp = "2020-01-01T00:00:00Z";
        await expect.poll(() => outcomeOf(backdated)).toBe("refused");
        expect(Date.now()).toBeGreaterThan(expiresAt - 1000);
      }
    });
  });
});

function pathsIn(value, path = []) {
  return childrenOf(value).flatMap(([step, child]) => [[...path, step], ...pathsIn(child, [...path, step])]);
}

const other = (value) => ({ string: `${value}x`, number: value + 1, boolean: !value })[typeof value] ?? value;

function changed(object, path, change) {
  const copy = structuredClone(object);
  const [parent, step] = [valueAt(copy, path.slice(0, -1)), path.at(-1)];
  parent[step] = change(parent[step]);
  if (Array.isArray(parent) && parent[step] === undefined) parent.splice(step, 1);
  return copy;
}
