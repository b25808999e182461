import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:https";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { resourceOfKind, resources } from "../../clients/kubernetes/resources.ts";
import { readLimited } from "../../clients/read-stream.ts";
import { selfSigned } from "../../clients/tls/certificates.ts";
import { loopback } from "../../infra/processes/ports.ts";
import { messageOf } from "../../schemas/errors.ts";
import { podKind } from "../../schemas/kubernetes/workload.ts";
import { MiB } from "../../schemas/limits.ts";
import { listAll, resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass } from "../support/command.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, controllerFor, documentsIn, pod, yaml } from "../support/objects.ts";

const connectable = { "autopilot.gke.io/no-connect": "false" };
const named = (name, image = name, metadata = {}) => pod({ metadata: { name, ...metadata }, container: { image } });

describeWith(clusterPrograms, "pods that run", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  const create = (object) => it.api.put(resourceOf(object), object);
  const events = async (type) =>
    (await hallpass(["events", "--dir", it.stack.workspace.folder.root, "--since", "1h", "--type", type])).stdout;

  /** There is no node, so a connection that admission lets through fails only after it. */
  async function connect(name, subresource = "exec", namespace = "tools") {
    const call = {
      method: "POST",
      path: `/api/v1/namespaces/${namespace}/pods/${name}/${subresource}`,
      query: { stdout: "true" },
    };
    const message = await it.api.call(call).catch(messageOf);
    return message.includes("does not have a host assigned") ? "passed" : message;
  }

  /** A mutating webhook that treats pods as EKS's and a mesh's do. */
  async function startInjector() {
    const { certificate, key } = await selfSigned("injector", [loopback]);
    const add = (path, value) => ({ op: "add", path, value });
    const server = createServer({ cert: certificate, key }, async (request, response) => {
      const {
        request: { uid, object },
        ...type
      } = JSON.parse(await readLimited(request, MiB));
      const patch = [add("/spec/containers/0/env", [{ name: "AWS_ROLE_ARN", value: "arn" }])];
      if (object.metadata.labels?.app.startsWith("meshed")) {
        patch.push(add("/spec/containers/0/env/-", { name: "MESH_TOKEN", value: "hunter2" }));
        patch.push(
          add("/spec/initContainers", [
            { name: "mesh-init", image: "mesh", securityContext: { capabilities: { add: ["NET_ADMIN"] } } },
          ]),
        );
      }
      response.end(
        JSON.stringify({
          ...type,
          response: { uid, allowed: true, patchType: "JSONPatch", patch: btoa(JSON.stringify(patch)) },
        }),
      );
    });
    await once(server.listen(0, loopback).unref(), "listening");
    const webhook = {
      name: "injector.example.com",
      clientConfig: { url: `https://${loopback}:${server.address().port}`, caBundle: btoa(certificate) },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["pods"], operations: ["CREATE"] }],
      objectSelector: { matchExpressions: [{ key: "app", operator: "Exists" }] },
      sideEffects: "None",
      admissionReviewVersions: ["v1"],
    };
    const mutating = {
      ...resources.webhooks,
      kind: "MutatingWebhookConfiguration",
      plural: "mutatingwebhookconfigurations",
    };
    await it.api.put(mutating, { metadata: { name: "injector" }, webhooks: [webhook] });
  }

  beforeAll(async () => {
    it = await startCluster({
      controllers: ["deployment", "replicaset", "job"],
      enforcement: {
        namespaces: { trial: { mode: "warn" }, legacy: { mode: "audit" } },
        injected: { presets: ["eks"] },
      },
    });
    for (const name of ["tools", "trial", "legacy"]) await it.addNamespace(name, "agent");
    await startInjector();
    const list = (name, image, annotations?) => allowlist({ name, annotations, entry: { image } });
    it.upload(
      "all.yaml",
      yaml(
        list("closed", "closed"),
        list("open", "open", connectable),
        list("a-open", "both", connectable),
        list("b-closed", "both"),
      ),
    );
    it.upload("gone.yaml", yaml(list("gone", "gone", connectable)));
    await it.sync("all", ["gke://*"]);
    // A folder is Ready as soon as one of its files is.
    await it.processes.waitUntil("clusterAgent", async () => (await it.files("all"))?.length === 2);
    await it.ready("all");
  });
  afterAll(() => it?.stop());

  describe("no-connect", () => {
    test("refuses exec, attach and port-forward, but not logs, and only for pods that needed the allowlist", async () => {
      for (const object of [
        named("closed"),
        named("open"),
        pod({ hostPID: false, metadata: { name: "plain" }, container: { image: "closed" } }),
      ])
        await create(object);
      for (const subresource of ["exec", "attach", "portforward"]) {
        expect(await connect("closed", subresource)).toMatch(
          /\[denied by no-connect\] .* is refused for Pod tools\/closed: it matches closed/,
        );
        expect([await connect("open", subresource), await connect("plain", subresource)]).toEqual(["passed", "passed"]);
      }
      expect((await it.kubectl(["-n", "tools", "logs", "closed"])).status).toBe(0);
      await expect
        .poll(() => events("connection"))
        .toContain("exec by admin on Pod tools/closed is against no-connect");
    });

    test("needs a match, and every match's consent, whatever the pod's label says", async () => {
      await create(named("both", "both", { labels: { "cloud.google.com/matching-allowlist": "a-open" } }));
      await create(named("gone"));
      expect([await connect("both"), await connect("gone")]).toEqual([
        expect.stringContaining("it matches b-closed"),
        "passed",
      ]);
      it.upload("gone.yaml", yaml(allowlist({ name: "gone", entry: { image: "another" } })));
      await it.releaseHolds("gone.yaml");
      await expect.poll(() => connect("gone")).toContain("none matches it now");
    });

    test("follows the namespace's mode", async () => {
      await create(named("closed", "closed", { namespace: "trial" }));
      expect(await connect("closed", "exec", "trial")).toBe("passed");
    });

    test("covers ephemeral containers, which must also match an entry", async () => {
      const debug = async (name, image) => {
        const patch = { spec: { ephemeralContainers: [{ name: "debug", image }] } };
        return (
          await it.kubectl([
            "-n",
            "tools",
            "patch",
            `pod/${name}`,
            "--subresource=ephemeralcontainers",
            "-p",
            JSON.stringify(patch),
          ])
        ).stderr;
      };
      expect(await debug("closed", "closed")).toContain("[denied by no-connect] an ephemeral container is refused");
      expect(await debug("open", "busybox")).toContain("ephemeralContainers[debug]: has no entry");
      expect([await debug("open", "open"), await debug("plain", "busybox")]).toEqual(["", ""]);
    });
  });

  test("a node's mirror pod is admitted and reported, and the annotation alone exempts nothing", async () => {
    await it.kubectl([
      "create",
      "rolebinding",
      "nodes",
      "-n",
      "tools",
      "--clusterrole=cluster-admin",
      "--group=system:nodes",
    ]);
    const input = yaml(
      pod({ nodeName: "a", metadata: { name: "static", annotations: { "kubernetes.io/config.mirror": "x" } } }),
    );
    const as = (...user) => it.kubectl(["create", "-f", "-", ...user], input);
    expect((await as()).stderr).toContain("needs an allowlist");
    // The API server authorizes from a cache, which may not have the binding yet.
    await expect
      .poll(async () => (await as("--as=system:node:b", "--as-group=system:nodes")).stderr)
      .toContain("needs an allowlist");
    expect((await as("--as=system:node:a", "--as-group=system:nodes")).status).toBe(0);
    await expect.poll(() => events("static")).toContain("Pod tools/static needs");
  });

  test("a controller's pod may have what the cluster is known to inject, and a denial names what else was added", async () => {
    for (const name of ["identified", "meshed"]) await create(controllerFor("ReplicaSet", named(name, "closed")));
    const status = async (name) =>
      (await it.api.get(resourceOf(controllerFor("ReplicaSet", named(name))), name)).status;
    await expect.poll(() => status("identified")).toMatchObject({ replicas: 1 });
    await expect.poll(() => status("meshed")).toMatchObject({ conditions: [{ type: "ReplicaFailure" }] });

    const [{ message }] = (await status("meshed")).conditions;
    const [, additions] = message.split("not as in the template of ReplicaSet tools/meshed");
    expect(additions.match(/^ {2}\S+/gm)).toEqual([
      "  initContainers[mesh-init]",
      "  containers[main].env[MESH_TOKEN]",
    ]);
    expect(message).not.toContain("hunter2");
  });

  describe("adopting Hallpass", () => {
    const run = (...args) =>
      hallpass([...args, "--cluster"], {
        env: { ...process.env, KUBECONFIG: `/absent:${it.stack.description.kubeconfig}` },
      });
    const inLegacy = (name, fields = {}) =>
      pod({ metadata: { name, namespace: "legacy" }, container: { image: name }, ...fields });
    const pods = () => listAll(it.api, resourceOfKind(podKind, "legacy"));

    test("check lists what would be refused, and generate writes one allowlist for each, and neither changes anything", async () => {
      const [web, batch] = [
        controllerFor("Deployment", inLegacy("meshed-web", { hostPID: false })),
        controllerFor("Job", inLegacy("batch")),
      ];
      await create({ ...web, spec: { ...web.spec, replicas: 2 } });
      await create({ ...batch, spec: { ...batch.spec, completionMode: "Indexed", completions: 1 } });
      await create(controllerFor("Deployment", inLegacy("monitor", { serviceAccountName: "agent" })));
      await create(controllerFor("Deployment", inLegacy("ordinary", { hostPID: false })));
      await expect.poll(pods).toHaveLength(5);
      const before = await pods();

      const checked = await run("check", "-n", "legacy", "--injected", "eks", "-o", "json");
      expect(
        checked
          .json()
          .filter(({ allowed }) => !allowed)
          .map(({ kind, partOf }) => `${kind} of ${partOf}`),
      ).toEqual(["Job of Job/batch", "Pod of Deployment/meshed-web", "Deployment of Deployment/monitor"]);

      const folder = it.stack.workspace.folder.path("adopted");
      await run("generate", "-n", "legacy", "--output-dir", folder);
      expect(readdirSync(folder)).toEqual(["batch.yaml", "meshed-web.yaml", "monitor.yaml"]);
      expect(documentsIn(readFileSync(`${folder}/monitor.yaml`))[0].metadata.annotations).toMatchObject({
        "hallpass.io/namespaces": "legacy",
        "hallpass.io/service-accounts": "agent",
      });
      expect(await run("check", "-n", "legacy", "--allowlist", folder)).toMatchObject({
        status: 0,
        stdout: expect.stringContaining("0 of 4 workloads would be refused"),
      });
      expect(await pods()).toEqual(before);
    });

    test("check knows the installed allowlists, and leaves static pods out", async () => {
      const { stdout, stderr } = await run("check", "--agent-config", it.stack.workspace.folder.path("agent.yaml"));
      expect([
        stdout.includes("ReplicaSet tools/identified is admitted by closed"),
        stdout.includes("tools/static"),
      ]).toEqual([true, false]);
      expect(stderr).toContain("Static pods need no allowlist, and are left out: Pod tools/static");
      expect(await run("check", "-n", "empty")).toMatchObject({
        status: 2,
        stderr: expect.stringContaining("No workload was found"),
      });
    });
  });

  test("with the agent down, a connection passes, unless the configuration says otherwise", async () => {
    await it.processes.stop("clusterAgent");
    expect(await connect("closed")).toBe("passed");

    await it.restartAgent({ enforcement: { connectWhenDown: "deny" } });
    await expect.poll(() => connect("closed")).toContain("enforce-connect.hallpass.io");
    await it.processes.stop("clusterAgent");
    expect([await connect("plain"), await connect("closed", "exec", "trial")]).toEqual([
      expect.stringContaining("failed calling webhook"),
      "passed",
    ]);
  });
});
