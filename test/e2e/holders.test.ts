import { dirname } from "node:path";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { enforcedSecret } from "../../agents/cluster/state/enforced-workloads.ts";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { pathOf, resourceOfKind, resources } from "../../clients/kubernetes/resources.ts";
import { runToEnd } from "../../infra/processes/run.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { requesterItem } from "../../rules/allowlist/requesters.ts";
import { minuteOf, objectPath } from "../../rules/archive/layout.ts";
import { podKind, workloadKinds } from "../../schemas/kubernetes/workload.ts";
import { unitMs } from "../../schemas/time.ts";
import { listAll, resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, controllerFor, image, pod, yaml } from "../support/objects.ts";

const controllerKinds = workloadKinds.slice(1).map(({ kind }) => kind);
const [core, apps] = ["/api/v1/namespaces/tools", "/apis/apps/v1/namespaces/tools"];
const [system, systemApps] = ["/api/v1/namespaces/kube-system", "/apis/apps/v1/namespaces/kube-system"];
const notHeld = "does not hold allowlist agent";
const notAll = "may not use every allowlist";
const down = "failed calling webhook";

const env = (name, valueFrom) => ({ name, valueFrom });
const named = (name, fields = {}) => pod({ ...fields, metadata: { name, ...fields.metadata } });
/** It takes in a ConfigMap and a Secret of its own name, and reads one of its labels. */
const reading = (name, fields = {}) =>
  named(name, {
    container: {
      env: [
        env("A", { configMapKeyRef: { name, key: "a" } }),
        env("B", { secretKeyRef: { name, key: "b", optional: true } }),
        env("C", { fieldRef: { fieldPath: "metadata.labels['script']" } }),
      ],
    },
    ...fields,
  });
const inSystem = (kind, name) =>
  controllerFor(kind, reading(name, { hostIPC: true, metadata: { namespace: "kube-system" } }));

describeWith(clusterPrograms, "holders, with a real API server and its controllers", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  const clients = new Map<string, KubeApi>();

  /** Each call gives `ok`, or the refusal. */
  function as(user: string) {
    const { kubeconfig } = it.stack.description;
    const api = clients.get(user) ?? new KubeApi({ kubeconfig, as: user === "admin" ? undefined : user });
    clients.set(user, api);
    const call = (request) =>
      api.call(request).then(
        () => "ok",
        (error) => error.message,
      );
    return {
      call,
      create: (object, query = {}) => call({ method: "POST", path: pathOf(resourceOf(object)), body: object, query }),
      post: (path, body, query = {}) => call({ method: "POST", path, body, query }),
      patch: (path, body, query = {}) =>
        call({ method: "PATCH", path, body, query, contentType: "application/strategic-merge-patch+json" }),
      write: (path, name) => call({ method: "POST", path, body: { metadata: { name } }, query: dryRun }),
    };
  }
  const dryRun = { dryRun: "All" };
  const must = async (...args) => expect(await it.kubectl(args)).toMatchObject({ status: 0 });
  const podsOf = async (app, namespace = "tools") =>
    (await listAll(it.api, resourceOfKind(podKind, namespace))).filter(({ metadata }) => metadata.labels?.app === app);
  const enforced = async () => {
    const secret = await it.api.get({ ...resources.secrets, namespace: "hallpass" }, enforcedSecret);
    return secret ? JSON.parse(atob(secret.data.workloads)).workloads : [];
  };
  const newImage = { spec: { containers: [{ name: "main", image: `${image}:other` }] } };

  beforeAll(async () => {
    it = await startCluster({
      controllers: [...controllerKinds.map((kind) => kind.toLowerCase()), "root-ca-cert-publisher"],
      enforcement: { breakGlass: { groups: ["sre"] } },
    });
    await it.addNamespace("tools", "own");
    await it.api.apply(resources.nodes, { metadata: { name: "n" } });
    await must("taint", "node", "n", "node.kubernetes.io/not-ready-");
    const annotations = { "hallpass.io/requesters": "ci", "autopilot.gke.io/no-connect": "false" };
    it.upload("a.yaml", yaml(allowlist({ annotations, entry: { env: ["A", "B", "C"].map((name) => ({ name })) } })));
    await it.sync("a", ["a.yaml"]);
    await it.ready("a");

    const grant = async (namespace, name, rules, users) => {
      if (rules) await it.api.apply({ ...resources.roles, namespace }, { metadata: { name }, rules });
      await it.api.apply(
        { ...resources.roleBindings, namespace },
        {
          metadata: { name },
          roleRef: { kind: rules ? "Role" : "ClusterRole", name },
          subjects: users.map((name) => ({ kind: "User", name })),
        },
      );
    };
    const owners = [
      "owner",
      "ci",
      "o'brien x",
      "system:serviceaccount:tools:own",
      "eks:addon-manager",
      "system:node:n",
    ];
    for (const namespace of ["tools", "kube-system"]) {
      await grant(namespace, "edit", undefined, ["editor"]);
      await grant(namespace, "all", [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }], owners);
    }
    await must("create", "clusterrole", "cni", "--verb=patch", "--resource=pods,pods/status,secrets");
    await must("create", "clusterrolebinding", "cni", "--clusterrole=cni", "--user=cni");

    for (const kind of controllerKinds)
      expect(await as("ci").create(controllerFor(kind, reading(kind.toLowerCase())))).toBe("ok");
    for (const object of [
      reading("placed", { nodeName: "n", serviceAccountName: "own" }),
      reading("pending"),
      named("plain", { hostPID: false }),
    ])
      expect(await as("ci").create(object)).toBe("ok");
    await it.processes.waitUntil("clusterAgent", async () =>
      (await as("editor").write(`${core}/configmaps`, "pending")).includes(notHeld),
    );
    for (const plural of ["configmaps", "secrets"])
      expect(await as("ci").post(`${core}/${plural}`, { metadata: { name: "placed" } })).toBe("ok");
  });
  afterAll(async () => {
    for (const api of clients.values()) api.close();
    await it?.stop();
  });

  test("each built-in controller starts its pods, under its own account", async () => {
    for (const kind of controllerKinds.filter((kind) => kind !== "CronJob"))
      await expect.poll(() => podsOf(kind.toLowerCase())).toHaveLength(1);
    await expect
      .poll(async () => (await it.api.call({ path: `${apps}/statefulsets/statefulset` })).body.status.currentRevision)
      .toBeTruthy();
    await expect
      .poll(() => it.api.get({ ...resources.configMaps, namespace: "tools" }, "kube-root-ca.crt"))
      .toBeTruthy();
    const job = controllerFor("Job", reading("cronjob-1"));
    job.metadata.ownerReferences = [{ apiVersion: "batch/v1", kind: "CronJob", name: "c", uid: "u", controller: true }];
    expect(await as("system:serviceaccount:kube-system:cronjob-controller").create(job, dryRun)).toBe("ok");
  });

  describe.each(["editor", "owner"])("the namespace's %s", (user) => {
    test("cannot create a copy, as a pod, in any controller or under a forged owner", async () => {
      const { metadata } = (await it.api.call({ path: `${apps}/daemonsets/daemonset` })).body;
      const owner = {
        apiVersion: "apps/v1",
        kind: "DaemonSet",
        name: "daemonset",
        uid: metadata.uid,
        controller: true,
      };
      for (const object of [
        named("copy"),
        named("forged", { metadata: { ownerReferences: [owner] } }),
        ...controllerKinds.map((kind) => controllerFor(kind, named("copy"))),
      ])
        expect(await as(user).create(object)).toContain(notHeld);
    });

    test("cannot change a template, even beneath its owner or to make it ordinary", async () => {
      const [{ metadata }] = await podsOf("deployment");
      const paths = ["deployments/deployment", "daemonsets/daemonset", "statefulsets/statefulset"];
      for (const path of [...paths, `replicasets/${metadata.ownerReferences[0].name}`])
        for (const template of [
          newImage,
          { spec: { nodeSelector: { a: "b" } } },
          { spec: { hostPID: false } },
          { metadata: { annotations: { "kubectl.kubernetes.io/restartedAt": "$(reboot)" } } },
          { metadata: { annotations: { "kubectl.kubernetes.io/restartedAt": "2027-01-01T00:00:00Z", a: "b" } } },
          {
            metadata: {
              annotations: { "kubectl.kubernetes.io/restartedAt": "2027-01-01T00:00:00Z" },
              labels: { a: "b" },
            },
          },
        ])
          expect(await as(user).patch(`${apps}/${path}`, { spec: { template } })).toContain(notHeld);
    });

    test("cannot send a StatefulSet back to its old revision", async () => {
      const partition = { spec: { updateStrategy: { rollingUpdate: { partition: 9 } } } };
      expect(await as(user).patch(`${apps}/statefulsets/statefulset`, partition)).toContain(notHeld);
    });

    test("cannot change a pod's image, its deadline, or a label that it reads", async () => {
      for (const change of [
        newImage,
        { spec: { activeDeadlineSeconds: 1 } },
        { metadata: { labels: { script: "x" } } },
      ])
        expect(await as(user).patch(`${core}/pods/placed`, change)).toContain(notHeld);
      const device = { metadata: { annotations: { "cdi.k8s.io/a": "example.com/disk=all" } } };
      expect(await as(user).patch(`${core}/pods/plain`, device)).toContain("needs an allowlist");
    });

    test("cannot connect, though the allowlist permits connections", async () => {
      const targets = ["exec", "attach", "portforward", "proxy"].map((it) => `placed/${it}`);
      for (const target of [...targets, "placed:80/proxy", "https:placed:443/proxy"])
        expect(await as(user).post(`${core}/pods/${target}`)).toContain(notHeld);
    });

    test("cannot write a ConfigMap or Secret that a pod or a template takes in, present or not", async () => {
      for (const plural of ["configmaps", "secrets"]) {
        expect(await as(user).patch(`${core}/${plural}/placed`, { data: { a: "eA==" } })).toContain(notHeld);
        for (const name of ["pending", "cronjob"])
          expect(await as(user).write(`${core}/${plural}`, name)).toContain(notHeld);
      }
      expect(await as(user).patch(`${core}/configmaps/kube-root-ca.crt`, { data: { a: "b" } })).toContain(notHeld);
    });

    test("cannot start a privileged workload in kube-system", async () => {
      expect(await as(user).create(named("copy", { metadata: { namespace: "kube-system" } }))).toContain(notHeld);
      expect(await as(user).create(inSystem("DaemonSet", "kube-proxy"))).toContain("needs an allowlist");
      expect(await enforced()).not.toContain("DaemonSet/kube-proxy");
    });

    test("goes on with ordinary work", async () => {
      const tenant = as(user);
      expect(await tenant.create(controllerFor("Deployment", reading(user, { hostPID: false })))).toBe("ok");
      expect(await tenant.patch(`${apps}/deployments/${user}`, { spec: { template: newImage } })).toBe("ok");
      expect(await tenant.post(`${core}/configmaps`, { metadata: { name: user } })).toBe("ok");
      expect(await tenant.patch(`${core}/pods/placed`, { metadata: { labels: { other: user } } })).toBe("ok");
    });
  });

  describe("with every right in the namespace, its owner", () => {
    test("cannot add an ephemeral container, which a holder can", async () => {
      const debug = { spec: { ephemeralContainers: [{ name: "debug", image }] } };
      const path = `${core}/pods/placed/ephemeralcontainers`;
      expect(await as("owner").patch(path, debug)).toContain(notHeld);
      expect(await as("ci").patch(path, debug, dryRun)).toBe("ok");
    });

    test("cannot write a privileged pod's status, as its node, a CNI and a holder can", async () => {
      const [path, change] = [`${core}/pods/placed/status`, { status: { message: "x" } }];
      expect(await as("owner").patch(path, change)).toContain(notHeld);
      expect(await as("owner").patch(path, { metadata: { labels: { script: "x" } } })).toContain(notHeld);
      expect(await as("system:node:n").patch(`${core}/pods/pending/status`, change)).toContain(notHeld);
      expect(await as("ci").patch(path, change)).toBe("ok");
      const device = { metadata: { annotations: { "cdi.k8s.io/a": "example.com/disk=all" } } };
      expect(await as("owner").patch(`${core}/pods/plain/status`, device)).toContain("needs an allowlist");
    });

    test("cannot bind a privileged pod, or give an ordinary one a device by its binding", async () => {
      const binding = (name, annotations?) => ({ metadata: { name, annotations }, target: { name: "n" } });
      for (const pathFor of [(name) => `${core}/pods/${name}/binding`, () => `${core}/bindings`]) {
        const bind = (user, name, annotations?) => as(user).post(pathFor(name), binding(name, annotations), dryRun);
        expect(await bind("owner", "pending")).toContain(notHeld);
        expect(await bind("owner", "plain", { "cdi.k8s.io/a": "example.com/disk=all" })).toContain(
          "needs an allowlist",
        );
        expect([await bind("owner", "plain"), await bind("ci", "pending")]).toEqual(["ok", "ok"]);
      }
    });

    test("cannot write, relabel or choose a revision", async () => {
      const create = (data) =>
        as("owner").post(`${apps}/controllerrevisions`, { metadata: { name: "r" }, revision: 9, data }, dryRun);
      for (const key of ["spec", "SPEC", "ſpec", "metadata"]) expect(await create({ [key]: {} })).toContain(notAll);
      expect(await create({ other: {} })).toBe("ok");
      const path = `${apps}/statefulsets/statefulset`;
      const { currentRevision } = (await it.api.call({ path })).body.status;
      const relabel = { metadata: { labels: { app: "mine" } } };
      expect(await as("owner").patch(`${apps}/controllerrevisions/${currentRevision}`, relabel)).toContain(notAll);
      expect(await as("owner").patch(`${path}/status`, { status: { currentRevision: "r" } })).toContain(notAll);
      expect(await as("owner").patch(`${path}/status`, { status: { collisionCount: 1 } }, dryRun)).toBe("ok");
    });

    test("cannot have the deployment controller roll back", async () => {
      const controller = as("system:serviceaccount:kube-system:deployment-controller");
      const path = `${apps}/deployments/deployment`;
      const { body } = await it.api.call({ path });
      body.metadata.resourceVersion = undefined;
      body.spec.template.spec.containers[0].image += ":old";
      expect(await controller.call({ method: "PUT", path, body })).toMatch(/does not hold.*rollout undo/s);
    });
  });

  test("an editor restarts, scales and deletes, and a template at zero still protects its inputs", async () => {
    await must("rollout", "restart", "deployment/deployment", "daemonset/daemonset", "-n=tools", "--as=editor");
    await expect.poll(() => podsOf("deployment")).toHaveLength(2);
    await must("scale", "replicaset/replicaset", "--replicas=0", "-n=tools", "--as=editor");
    await expect.poll(() => podsOf("replicaset")).toEqual([]);
    expect(await as("editor").write(`${core}/secrets`, "replicaset")).toContain(notHeld);
    await must("delete", "replicaset/replicaset", "configmap/placed", "-n=tools", "--as=editor");
    await expect.poll(() => as("editor").write(`${core}/secrets`, "replicaset")).toBe("ok");
  });

  test("a workload's own account writes its inputs, and no other's", async () => {
    const own = as("system:serviceaccount:tools:own");
    expect(await own.write(`${core}/configmaps`, "placed")).toBe("ok");
    expect(await own.write(`${core}/configmaps`, "pending")).toContain(notHeld);
  });

  test("a member of a break-glass group passes", async () => {
    await must("create", "configmap", "pending", "-n=tools", "--as=editor", "--as-group=sre", "--dry-run=server");
  });

  test.each(["o'brien x", "system:serviceaccount:tools:own"])("a refusal's commands make %s a holder", async (user) => {
    const refusal = await as(user).create(named("copy"));
    expect(refusal).toContain(`hallpass.io/requesters: "ci, ${requesterItem(user)}"`);
    await must("delete", "clusterrole", "hallpass-use-agent", "--ignore-not-found");
    const { kubeconfig } = it.stack.description;
    const env = {
      PATH: dirname(installedProgram("kubectl")),
      KUBECONFIG: kubeconfig,
      KUBECACHEDIR: `${kubeconfig}-cache`,
    };
    const commands = refusal.split("\n").filter((line) => line.startsWith("  kubectl"));
    expect(await runToEnd("/bin/sh", ["-ec", commands.join("\n")], { env })).toMatchObject({ status: 0, stderr: "" });
    await expect.poll(() => as(user).create(named(`by-${user.length}`))).toBe("ok");
  });

  test("check --since lists a requester in the audit trail that is no longer a holder", async () => {
    const { kubeconfig } = it.stack.description;
    const options = ["--kubeconfig", kubeconfig, "--since=30d", "--dir", it.stack.workspace.folder.root];
    const check = (...more) => hallpass(["check", "--cluster", ...options, ...more]);
    const listed = async () => (await check("--output=json")).json().requesters.map(({ user }) => user);
    await must("delete", "clusterrole", "hallpass-use-agent");
    for (const [user, days] of [
      ["archived", 20],
      ["too-old", 40],
    ]) {
      const workload = { kind: "Pod", namespace: "tools", name: "gone" };
      const event = {
        ...{
          specversion: "1.0",
          id: user,
          source: "/clusters/local",
          subject: "",
          datacontenttype: "application/json",
        },
        type: "io.hallpass.admitted.v1",
        time: new Date(Date.now() - days * unitMs.d).toISOString(),
        data: { cluster: "local", workload, user, mode: "enforce", needs: [], allowlist: "agent" },
      };
      it.stack.workspace.folder.write(
        `archive/${objectPath(minuteOf(event), 0)}`,
        gzipSync(`${JSON.stringify(event)}\n`),
      );
    }
    await expect.poll(listed).toEqual(["archived", "o'brien x", "system:serviceaccount:tools:own"]);
    expect(await check()).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("kubectl create clusterrolebinding"),
    });
  });

  test("the API server takes a list of names as long as the budget, and past that a whole namespace", async () => {
    await it.addNamespace("large");
    await must("create", "rolebinding", "edit", "-n=large", "--clusterrole=edit", "--user=editor");
    const write = (name) => as("editor").write("/api/v1/namespaces/large/secrets", name);
    for (const prefix of ["first", "second"]) {
      const envFrom = Array.from({ length: 2100 }, (_, at) => ({ secretRef: { name: `${prefix}-${at}` } }));
      const object = named(prefix, { metadata: { namespace: "large" }, container: { envFrom } });
      await outputOf(it.kubectl(["create", "-f", "-", "--as=editor", "--as-group=sre"], yaml(object)));
      await expect.poll(() => write(`${prefix}-2099`)).toContain(notHeld);
      expect(await write("unprotected")).toBe("ok");
      const registered = JSON.stringify(await it.api.get(resources.webhooks, "hallpass"));
      expect(registered.includes("large/Secret/first-0")).toBe(prefix === "first");
    }
  });

  describe("in kube-system", () => {
    test("an add-on manager's workload starts with no allowlist, and only the manager writes its ConfigMap", async () => {
      expect(await as("eks:addon-manager").create(inSystem("Deployment", "addon"))).toBe("ok");
      await expect.poll(() => podsOf("addon", "kube-system")).toHaveLength(1);
      await expect.poll(() => as("editor").write(`${system}/configmaps`, "addon")).toContain(notAll);
      expect(await as("eks:addon-manager").write(`${system}/configmaps`, "addon")).toBe("ok");
      const change = { spec: { template: newImage } };
      expect(await as("editor").patch(`${systemApps}/deployments/addon`, change)).toContain("needs an allowlist");
      expect(await as("eks:addon-manager").create(named("addon", { hostIPC: true }))).toContain("needs an allowlist");
    });

    test("a person's workload is listed, until an add-on manager rewrites it", async () => {
      const mine = (name) => controllerFor("Deployment", named(name, { metadata: { namespace: "kube-system" } }));
      expect(await as("ci").create(mine("trial"), dryRun)).toBe("ok");
      for (const name of ["mine", "taken"]) expect(await as("ci").create(mine(name))).toBe("ok");
      expect(await enforced()).toEqual(["Deployment/mine", "Deployment/taken"]);
      expect(
        await as("eks:addon-manager").patch(`${systemApps}/deployments/taken`, { spec: { template: newImage } }),
      ).toBe("ok");
      expect(await enforced()).toEqual(["Deployment/mine"]);
      await expect.poll(() => replicaOf("mine")).toContain("needs an allowlist");
      await expect.poll(() => replicaOf("taken")).toBe("ok");
    });
  });

  /** A pod that no allowlist admits, from the controller of a Deployment's ReplicaSet in kube-system. */
  function replicaOf(deployment) {
    const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: `${deployment}-5d9c`, uid: "u", controller: true };
    const object = named("replica", {
      hostIPC: true,
      metadata: { namespace: "kube-system", ownerReferences: [owner] },
    });
    return as("system:serviceaccount:kube-system:replicaset-controller").create(object, dryRun);
  }

  describe("with the agent stopped", () => {
    beforeAll(async () => {
      await it.processes.waitUntil("clusterAgent", async () =>
        (await replicaOf("mine")).includes('"enforce.hallpass.io" denied'),
      );
      await it.processes.stop("clusterAgent");
    });

    test("only protected ConfigMaps and Secrets wait for it", async () => {
      for (const plural of ["configmaps", "secrets"]) {
        expect(await as("editor").write(`${core}/${plural}`, "unprotected")).toBe("ok");
        expect(await as("editor").write(`${core}/${plural}`, "pending")).toContain(down);
        expect(await as("admin").write(`${core}/${plural}`, "pending")).toBe("ok");
      }
      expect(await as("cni").patch(`${core}/secrets/placed`, { data: { b: "eA==" } })).toBe("ok");
    });

    test("kubelets, the scheduler, CNIs and ordinary pods' statuses do not", async () => {
      const [path, change] = [`${core}/pods/placed/status`, { status: { message: "y" } }];
      expect(await as("owner").patch(path, change)).toContain(down);
      expect(await as("owner").patch(`${core}/pods/plain/status`, change)).toBe("ok");
      expect(await as("cni").patch(path, change)).toBe("ok");
      expect(await as("cni").patch(`${core}/pods/placed`, { metadata: { labels: { script: "y" } } })).toBe("ok");
      const asNode = ["--as=system:node:n", "--as-group=system:nodes"];
      await must("patch", "pod/placed", "-n=tools", "--subresource=status", '-p={"status":{"message":"z"}}', ...asNode);
      const binding = { metadata: { name: "pending" }, target: { name: "n" } };
      expect(await as("system:kube-scheduler").post(`${core}/pods/pending/binding`, binding)).toBe("ok");
    });

    test("a restart passes, and controllers keep their revisions", async () => {
      const status = async () => (await it.api.call({ path: `${apps}/statefulsets/statefulset` })).body.status;
      const before = (await status()).currentRevision;
      await must("rollout", "restart", "statefulset/statefulset", "-n=tools", "--as=editor");
      await must("scale", "statefulset/statefulset", "--replicas=0", "-n=tools", "--as=editor");
      await expect.poll(async () => (await status()).currentRevision).not.toBe(before);
      await must("delete", "daemonset/daemonset", "--cascade=orphan", "-n=tools", "--as=editor");
    });

    test("nor does a node's own mirror pod in kube-system", async () => {
      const annotations = { "kubernetes.io/config.mirror": "a" };
      const mirror = (nodeName) =>
        yaml(named("etcd", { nodeName, metadata: { namespace: "kube-system", annotations } }));
      const create = ["create", "-f", "-", "--dry-run=server", "--as=system:node:n", "--as-group=system:nodes"];
      expect((await it.kubectl(create, mirror("n"))).status).toBe(0);
      expect((await it.kubectl(create, mirror("other"))).stderr).toContain(down);
    });

    test("an add-on starts, and a person's workload in kube-system does not", async () => {
      expect(await as("eks:addon-manager").create(inSystem("DaemonSet", "late"))).toBe("ok");
      expect(await as("eks:addon-manager").write(`${system}/configmaps`, "addon")).toBe("ok");
      await expect.poll(() => podsOf("late", "kube-system")).toHaveLength(1);
      expect([await replicaOf("addon"), await replicaOf("mine")]).toEqual(["ok", expect.stringContaining(down)]);
    });
  });
});
