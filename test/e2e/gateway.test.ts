import pMap from "p-map";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { NodeTokens } from "../../agents/cluster/gateway/tokens.ts";
import { gatewayAccess } from "../../agents/cluster/install/rbac.ts";
import { readFleetConfig, withFleet } from "../../cli/fleet/connect.ts";
import { readInventory } from "../../cli/fleet/inventory.ts";
import { systemClock } from "../../clients/control/clock.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { requestToken } from "../../infra/local/kubernetes/fake-kubelet.ts";
import { idOfBuild } from "../../schemas/images/build.ts";
import { limits } from "../../schemas/limits.ts";
import { nodeRoutes } from "../../schemas/messages/node-api.ts";
import { noProcesses } from "../../schemas/records/inventory.ts";
import { goBuild } from "../support/advisories.ts";
import { quickResync, resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { addNode, askGateway, nodeAccount, runPod } from "../support/nodes.ts";
import { allowlist, controllerFor, digest, image, pod, yaml } from "../support/objects.ts";

const optOut = { annotations: { "hallpass.io/observe": "false" } };

describeWith(clusterPrograms, "the node gateway", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  const [tokens, ids] = [{}, {}];
  /** Reviews the token of a pod that was deleted before the first test. */
  let identifyBrief;

  const ask = (token, path, body?, options?) =>
    askGateway(it.stack.cluster.admission.gateway, token, path, body, options);
  const scope = (node, body = {}) => ask(tokens[node], nodeRoutes.scope, body);
  const uids = async (node) => (await scope(node)).body.pods.map(({ uid }) => uid).sort();
  const on = (nodeName, name, metadata = {}, spec = {}) =>
    pod({ hostPID: false, nodeName, metadata: { name, ...metadata }, ...spec });
  const running = (name, ...builds) => ({
    pod: ids[name].pod,
    container: ids[name].container,
    builds: builds.map(idOfBuild),
  });
  const report = (node, ...containers) =>
    ask(tokens[node], nodeRoutes.inventory, { counters: noProcesses(), containers });
  const inventory = async () =>
    withFleet(await readFleetConfig({ dir: it.stack.workspace.folder.root }), readInventory);
  const podsIn = async () =>
    (await inventory()).nodes.map(({ node, placements }) => [node, ...placements.map(({ pod }) => pod)].join(" "));
  const annotate = (...args) => outputOf(it.kubectl(["annotate", "--overwrite", ...args]));

  beforeAll(async () => {
    it = await startCluster({
      intervals: quickResync,
      gateway: { scope: { optOut: "all", excludeNamespaces: ["vault", "hallpass"] } },
    });
    for (const name of ["tools", "vault", "shy"]) await it.addNamespace(name);
    await annotate("namespace/shy", "hallpass.io/observe=false");
    it.upload("a.yaml", yaml(allowlist()));
    await it.sync("all", ["*"]);
    await it.ready("all");
    for (const name of ["a", "b", "c", "d"]) tokens[name] = await addNode(it.api, name);

    const ownedBy = ({ apiVersion, kind, metadata }) => [
      { apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true },
    ];
    const create = (kind, name, ownerReferences?) => {
      const object = controllerFor(kind, on("a", name));
      return it.api.put(resourceOf(object), { ...object, metadata: { ...object.metadata, ownerReferences } });
    };
    const replicaSet = await create("ReplicaSet", "web-1", ownedBy(await create("Deployment", "web")));
    for (const object of [
      on("a", "web", { ownerReferences: ownedBy(replicaSet) }, { hostPID: true }),
      on("a", "excluded", { namespace: "vault" }),
      on("a", "in-shy", { namespace: "shy" }),
      on("a", "shy", optOut, { hostPID: true }),
      on("b", "other"),
    ])
      ids[object.metadata.name] = await runPod(it.api, object);
    await it.processes.waitUntil("clusterAgent", async () => (await uids("b")).includes(ids.other.pod));

    const token = await addNode(it.api, "brief");
    const reviewer = new NodeTokens(it.api, "system:serviceaccount:hallpass:hallpass-node-agent", systemClock);
    identifyBrief = () =>
      reviewer.identify(`Bearer ${token}`).then(
        ({ name }) => name,
        ({ status }) => status,
      );
    expect(await identifyBrief()).toBe("brief");
    await outputOf(it.kubectl(["delete", "pod/agent-brief", "-n", "hallpass", "--force"]));
  });
  afterAll(() => it?.stop());

  test("a node's scope is its own pods that passed the filters, and holds no name", async () => {
    expect((await scope("a")).body).toEqual({
      version: 1,
      node: "a",
      revision: expect.any(String),
      pods: [{ uid: ids.web.pod }],
    });
  });

  test("a privileged pod that has opted out shows in status", async () => {
    await expect
      .poll(async () => (await hallpass(["status", "--dir", it.stack.workspace.folder.root])).stdout)
      .toContain("1 privileged pod not observed, by opting out: tools/shy");
  });

  test.each(Object.values(nodeRoutes))("%s refuses all but a node agent's own token", async (path) => {
    const boundTo = { kind: "Node", name: "a" };
    const [header, payload] = tokens.a.split(".");
    const attempts = {
      none: "",
      junk: "junk",
      "another's signature": [header, payload, tokens.b.split(".")[2]].join("."),
      "another audience": await requestToken(it.api, {
        ...nodeAccount,
        boundTo,
        audience: "https://kubernetes.default.svc",
      }),
      "another account": await requestToken(it.api, { ...nodeAccount, boundTo, account: "default" }),
      "a namesake elsewhere": await requestToken(it.api, { ...nodeAccount, boundTo, namespace: "tools" }),
      "no node": await requestToken(it.api, nodeAccount),
    };
    const statuses = await Promise.all(Object.values(attempts).map(async (token) => (await ask(token, path)).status));
    expect(statuses).toEqual([401, 401, 401, 401, 403, 403, 403]);
  });

  test("a node's token is no use at the API server", async () => {
    expect((await it.kubectl(["get", "--raw=/version", `--token=${tokens.a}`])).stderr).toContain("logged in");
  });

  test.each([
    [nodeRoutes.scope, { node: "b" }, {}, 403],
    [nodeRoutes.inventory, { node: "b", counters: noProcesses(), containers: [] }, {}, 403],
    [nodeRoutes.builds, { node: "b", builds: [] }, {}, 403],
    [nodeRoutes.scope, { node: "a" }, {}, 200],
    [nodeRoutes.scope, { namespace: "vault" }, {}, 400],
    [nodeRoutes.scope, "{", {}, 400],
    [nodeRoutes.builds, { builds: [{ ...goBuild("x"), flags: "-X" }] }, {}, 400],
    [nodeRoutes.scope, "", { method: "GET" }, 405],
    ["/metrics", {}, {}, 404],
  ])("%s with %j %j answers %i", async (path, body, options, status) => {
    expect((await ask(tokens.a, path, body, options)).status).toBe(status);
  });

  test("a poll waits, and ends when a pod or its namespace opts out or back in", async () => {
    for (const [target, value, pods] of [
      ["pod/other", "false", 0],
      ["pod/other", "true", 1],
      ["namespace/tools", "false", 0],
      ["namespace/tools", "true", 1],
    ]) {
      const polling = scope("b", { since: (await scope("b")).body.revision, waitSeconds: 60 });
      await annotate("-n", "tools", target, `hallpass.io/observe=${value}`);
      expect((await polling).body.pods).toHaveLength(pods);
    }
  });

  test("a static pod goes by its hash, which a forged mirror pod cannot borrow, nor another pod's UID", async () => {
    const mirror = (name, namespace, hash) =>
      on("c", name, {
        namespace,
        annotations: { "kubernetes.io/config.mirror": "x", "kubernetes.io/config.hash": hash },
      });
    const hidden = await runPod(it.api, on("c", "hidden", { namespace: "vault" }));
    for (const object of [
      mirror("static", "vault", "1".repeat(32)),
      mirror("forged", "tools", "1".repeat(32)),
      mirror("claims", "tools", hidden.pod),
      mirror("static", "tools", "2".repeat(32)),
    ])
      await runPod(it.api, object);
    await expect.poll(() => uids("c"), { interval: 250 }).toEqual(["2".repeat(32)]);
  });

  test("a report is joined to names only for the node's own pods in scope, and each build is asked for once", async () => {
    const [mine, smuggled] = [goBuild("example.com/web"), goBuild("example.com/smuggled")];
    const pass = [running("web", mine), ...["other", "excluded", "shy"].map((name) => running(name, smuggled))];
    expect((await report("a", ...pass)).body).toEqual({
      missing: [idOfBuild(mine)],
      missingFunctions: [idOfBuild(mine)],
    });
    expect((await ask(tokens.a, nodeRoutes.builds, { builds: [mine, smuggled] })).body).toEqual({ taken: 1 });
    expect((await report("b", running("other", mine))).body).toEqual({ missing: [], missingFunctions: [] });

    await expect.poll(podsIn).toEqual(["a web", "b other"]);
    await expect.poll(async () => [...(await inventory()).builds.values()]).toEqual([mine]);
    expect((await inventory()).nodes[0].placements).toEqual([
      {
        namespace: "tools",
        pod: "web",
        container: "main",
        image,
        imageDigest: digest("d"),
        allowlists: ["agent"],
        builds: [idOfBuild(mine)],
        owners: [
          { kind: "ReplicaSet", name: "web-1" },
          { kind: "Deployment", name: "web" },
        ],
      },
    ]);
  });

  test("a record goes with its pod though the node is silent, and with its node, whose token then fails, even for a namesake", async () => {
    await it.api.delete(resourceOf(pod()), "web");
    await expect.poll(podsIn).toEqual(["a", "b other"]);

    const polling = scope("b", { since: (await scope("b")).body.revision, waitSeconds: 60 });
    await it.api.delete(resources.nodes, "b");
    expect((await polling).status).toBe(403);
    await expect.poll(podsIn).toEqual(["a"]);
    await it.api.apply(resources.nodes, { metadata: { name: "b" } });
    const successor = await requestToken(it.api, { ...nodeAccount, boundTo: { kind: "Node", name: "b" } });
    await expect.poll(async () => (await ask(successor, nodeRoutes.scope)).status).toBe(200);
    expect([(await scope("b")).status, (await report("b")).status]).toEqual([403, 403]);
  });

  test("each node has its own limits on size, bytes and requests", async () => {
    const sized = (node, bytes) => scope(node, "{}".padEnd(bytes));
    expect(await sized("c", limits.nodeRequestBytes + 1)).toMatchObject({
      status: 413,
      body: expect.stringContaining("limit of 4 MiB"),
    });
    expect(await scope("a", `[${"0,".repeat(limits.nodeRequestValues)}0]`)).toMatchObject({
      status: 413,
      body: expect.stringContaining("values"),
    });
    const large = [];
    for (let count = 0; count < 5; count++) large.push((await sized("c", limits.nodeRequestBytes)).status);
    expect([large[0], large[4]]).toEqual([200, 429]);

    const flood = await pMap(Array(200).fill("d"), (node) => scope(node), { concurrency: 20 });
    expect(flood.find(({ status }) => status !== 200)).toMatchObject({ status: 429, headers: { "retry-after": "1" } });
    expect((await scope("a")).status).toBe(200);
  });

  test("its own account can read no other namespace's Secrets, and change nothing that admission obeys", async () => {
    async function bindTo(serviceAccount: string) {
      for (const [resource, draft] of gatewayAccess({ namespace: "hallpass", serviceAccount }))
        await it.api.apply(resource, draft);
    }
    await bindTo("hallpass-gateway");
    // The running gateway had those bindings, and needs them back to review a token.
    onTestFinished(() => bindTo("hallpass-cluster-agent"));
    const may = (account) => async (words) =>
      (
        await it.kubectl(["auth", "can-i", ...words.split(" "), `--as=system:serviceaccount:hallpass:${account}`])
      ).stdout.trim();
    const asked = [
      "update secret/hallpass-gateway-serving -n hallpass",
      "update secret/hallpass-settings -n hallpass",
      "create secrets -n hallpass",
      "get secrets -n tools",
      "update validatingwebhookconfiguration/hallpass",
      "update configmap/hallpass-node-agent -n hallpass",
      "update nodes",
    ];
    // The API server authorizes from a cache of the bindings.
    for (const words of [asked[0], "list nodes"]) await expect.poll(() => may("hallpass-gateway")(words)).toBe("yes");
    expect(await Promise.all(asked.map(may("hallpass-gateway")))).toEqual(["yes", ...Array(6).fill("no")]);
    const beyond = [
      "get secrets -n tools",
      "create pods -n hallpass",
      "update nodes",
      "update validatingwebhookconfiguration/other",
    ];
    expect(await Promise.all(beyond.map(may("hallpass-cluster-agent")))).toEqual(Array(4).fill("no"));
  });

  // The API server remembers a token too, for 10 s, which the tests before this one have mostly filled.
  test("the token of a deleted pod is refused once its review has been forgotten", async () => {
    let now = Date.now();
    const clock = vi.spyOn(Date, "now").mockImplementation(() => now);
    onTestFinished(() => clock.mockRestore());
    const later = () => {
      now += 30_000;
      return identifyBrief();
    };
    await expect.poll(later, { interval: 500 }).toBe(401);
  });

  test("without the API server it gives no scope, even to a token that it knows", async () => {
    await expect.poll(async () => (await scope("a")).status, { interval: 300 }).toBe(200);
    await it.controlPlane.stop("apiServer", "SIGKILL");
    await expect.poll(async () => (await scope("a")).status, { interval: 250 }).toBe(503);
  });
});
