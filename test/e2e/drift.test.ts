import { once } from "node:events";
import { createServer } from "node:net";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { observerOf, readFleetConfig, withFleet } from "../../cli/fleet/connect.ts";
import { readInventory } from "../../cli/fleet/inventory.ts";
import { resourceOfKind, resources } from "../../clients/kubernetes/resources.ts";
import { subscribe } from "../../clients/nats/subscribe.ts";
import { markRunning } from "../../infra/local/kubernetes/fake-kubelet.ts";
import { loopback } from "../../infra/processes/ports.ts";
import { noTotals } from "../../rules/use/history.ts";
import { idOfBuild } from "../../schemas/images/build.ts";
import { podKind } from "../../schemas/kubernetes/workload.ts";
import { nodeRoutes } from "../../schemas/messages/node-api.ts";
import { fleetReview } from "../../schemas/output/review.ts";
import { noProcesses } from "../../schemas/records/inventory.ts";
import { advisoryFor, advisoryIn, functionsNamed, goBuild } from "../support/advisories.ts";
import { quickResync, resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { greedy, runPatchIn } from "../support/drift.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { addNode, askGateway, runPod } from "../support/nodes.ts";
import { allowlist, controllerFor, digest, image, pod, yaml } from "../support/objects.ts";
import { exportOf, startOsvExport } from "../support/osv-export.ts";

const slowly = { timeout: 60_000, interval: 300 };

// There is no kubelet here, so the tests say what a node would. The test node has the real thing.
describeWith(clusterPrograms, "findings and reviews, from a cluster to the command line", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  let [token, good] = ["", undefined];
  const [heard, ending] = [[], new AbortController()];
  const command = (...args) => outputOf(hallpass([...args, "--dir", it.stack.workspace.folder.root]));
  const status = async () => JSON.parse(await command("status", "-o", "json"));
  const fromFleet = async (read) => withFleet(await readFleetConfig({ dir: it.stack.workspace.folder.root }), read);
  const findingsRecord = () => fromFleet(async (fleet) => (await fleet.read()).findings[0].value);
  const story = (name: string) =>
    heard
      .filter(({ data }) => data.workload.name === name)
      .map(({ type, data }) => [type.split(".")[2], data.kind].join(" ").trim());
  const ask = async (path, body?) => (await askGateway(it.stack.cluster.admission.gateway, token, path, body)).body;
  const remove = (name: string, namespace = "tools") => it.api.delete(resourceOfKind(podKind, namespace), name);
  const named = (name: string, container = {}, metadata = {}) =>
    pod({ nodeName: "n", metadata: { name, ...metadata }, container: { image: `${image}-${name}`, ...container } });

  async function admit(
    object,
    document = allowlist({ name: object.metadata.name, entry: { image: object.spec.containers[0].image } }),
  ) {
    it.upload(`${object.metadata.name}.yaml`, yaml(document));
    await it.processes.waitUntil("clusterAgent", async () => !(await it.denial(object)));
    return runPod(it.api, object);
  }

  async function runAs(name: string, digit: string) {
    await markRunning(it.api, await it.api.get(resourceOfKind(podKind, "tools"), name), `${image}@${digest(digit)}`);
  }

  const cleanUps = [];
  let osv;
  afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));

  beforeAll(async () => {
    osv = await startOsvExport((cleanUp) => cleanUps.push(cleanUp));
    it = await startCluster({
      intervals: quickResync,
      gateway: { scope: { excludeNamespaces: ["vault"] } },
      async pipeline({ folder }) {
        folder.write(
          "osv/a.json",
          JSON.stringify({
            ...advisoryFor("example.com/other", [{ introduced: "0" }, { fixed: "1.0.0" }]),
            id: "GO-1",
          }),
        );
        return { reconcileEvery: "500ms", advisories: { folder: "osv", refreshEvery: "2s", refreshFrom: osv.url } };
      },
    });
    for (const name of ["tools", "vault", "kube-system"]) await it.addNamespace(name);
    await it.sync("all", ["*"]);
    token = await addNode(it.api, "n");
    const settings = observerOf(await readFleetConfig({ dir: it.stack.workspace.folder.root }));
    const events = await subscribe({ ...settings, types: ["finding", "cleared", "unpinned"], signal: ending.signal });
    void (async () => {
      for await (const event of events) heard.push(event);
    })();
    good = await admit(named("good", { image: `${image}@${digest("d")}` }));
  });
  afterAll(() => {
    ending.abort();
    return it?.stop();
  });

  test.concurrent("a pod whose file is deleted has a finding until the file is back, and is not evicted", async ({
    expect,
  }) => {
    await admit(named("orphan"));
    await expect.poll(() => story("orphan"), slowly).toEqual(["unpinned"]);
    it.removeFile("orphan.yaml");
    await expect.poll(() => story("orphan"), slowly).toEqual(["unpinned", "finding no-allowlist"]);
    // A finding is announced before it is stored.
    await expect
      .poll(() => command("status"), slowly)
      .toMatch(
        /no-allowlist +local +Pod tools\/orphan.*\n +its allowlist orphan is held only until .*, since the file was deleted/,
      );
    it.upload("orphan.yaml", yaml(allowlist({ name: "orphan", entry: { image: `${image}-orphan` } })));
    await expect
      .poll(() => story("orphan"), slowly)
      .toEqual(["unpinned", "finding no-allowlist", "cleared no-allowlist"]);
    expect((await it.api.get(resourceOfKind(podKind, "tools"), "orphan")).metadata.deletionTimestamp).toBeUndefined();
  });

  test.concurrent("time alone raises one for an allowlist that expires, and it goes with the pod", async ({
    expect,
  }) => {
    await admit(named("brief"));
    const expiresAt = Date.now() + 4000;
    const annotations = { "hallpass.io/expires": new Date(expiresAt).toISOString() };
    it.upload("brief.yaml", yaml(allowlist({ name: "brief", annotations, entry: { image: `${image}-brief` } })));
    await expect.poll(() => story("brief"), slowly).toContain("finding no-allowlist");
    expect(Date.now()).toBeGreaterThanOrEqual(expiresAt);
    await remove("brief");
    await expect.poll(() => story("brief"), slowly).toContain("cleared no-allowlist");
  });

  test.concurrent("an add-on's pods, and static pods, are listed apart", async ({ expect }) => {
    const namespace = "kube-system";
    const addon = controllerFor("DaemonSet", named("addon", {}, { namespace }));
    const createAs = (user, object, ...groups) =>
      outputOf(
        it.kubectl(
          [
            "create",
            "-f",
            "-",
            "-o=jsonpath={.metadata.uid}",
            `--as=${user}`,
            ...["system:masters", ...groups].map((it) => `--as-group=${it}`),
          ],
          yaml(object),
        ),
      );
    const uid = await createAs("system:addon-manager", addon);
    const ownerReferences = [{ apiVersion: "apps/v1", kind: "DaemonSet", name: "addon", uid, controller: true }];
    await createAs("system:kube-controller-manager", named("addon", {}, { namespace, ownerReferences }));
    const annotations = { "kubernetes.io/config.mirror": "a" };
    await createAs("system:node:n", named("static", {}, { namespace, annotations }), "system:nodes");
    await expect
      .poll(async () => (await status()).findingsApart.map(({ apart }) => apart), slowly)
      .toEqual(["audit", "static"]);
    expect((await status()).findings.filter(({ workload }) => workload.namespace === "kube-system")).toEqual([]);
  });

  test.concurrent.for([
    ["pinned", { image: `${image}-pinned@${digest("d")}` }, [], "image-differs"],
    ["tagged", {}, ["unpinned"], "tag-moved"],
  ])(
    "the %s image that runs as something else has a finding until it is put back",
    async ([name, container, notes, kind], { expect }) => {
      await admit(named(name, container));
      const firstSeen = async () => (await findingsRecord()).tags;
      if (notes.length > 0)
        await expect
          .poll(firstSeen, slowly)
          .toContainEqual(expect.objectContaining({ allowlist: name, digests: [digest("d")] }));
      await runAs(name, "e");
      await expect.poll(() => story(name), slowly).toEqual([...notes, `finding ${kind}`]);
      await runAs(name, "d");
      await expect.poll(() => story(name), slowly).toEqual([...notes, `finding ${kind}`, `cleared ${kind}`]);
    },
  );

  test("a pod that is admitted while its allowlist is still being installed raises no finding", async () => {
    // A webhook that never answers holds up the view, which is written after the file's Secret.
    let [calls, held] = [0, undefined];
    const mute = createServer((socket) => {
      calls++;
      if (held) held.push(socket.on("error", () => undefined).resume());
      else socket.destroy();
    });
    await once(mute.listen(0, loopback), "listening");
    onTestFinished(() => void mute.close());
    const [group, version] = resources.allowlists.apiVersion.split("/");
    const webhook = {
      name: "mute.example.com",
      clientConfig: { url: `https://${loopback}:${mute.address().port}` },
      rules: [
        { apiGroups: [group], apiVersions: [version], resources: [resources.allowlists.plural], operations: ["*"] },
      ],
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      failurePolicy: "Ignore",
      timeoutSeconds: 30,
    };
    await it.api.apply(resources.webhooks, { metadata: { name: "mute" }, webhooks: [webhook] });
    onTestFinished(() => it.api.delete(resources.webhooks, "mute"));

    // The API server takes up a webhook a moment after it has stored it.
    const write = () => it.api.dryRun(resources.allowlists, allowlist()).catch(() => undefined);
    await expect.poll(() => write().then(() => calls)).toBeGreaterThan(0);

    held = [];
    await admit(named("early"));
    await expect.poll(() => held).not.toEqual([]);
    for (const socket of held) socket.destroy();
    held = undefined;
    await expect.poll(() => story("early"), slowly).toEqual(["unpinned"]);
  });

  test("an advisory is a finding for an admitted workload alone, and outlasts a fault in the advisories", async () => {
    const [build, { folder }] = [goBuild("example.com/old", { "example.com/lib": "v1.0.0" }), it.stack.workspace];
    const fixed = goBuild("example.com/good", { "example.com/lib": "v1.2.0" });
    const ids = [
      await admit(named("old")),
      await runPod(it.api, pod({ hostPID: false, nodeName: "n", metadata: { name: "ordinary" } })),
    ];
    await expect.poll(async () => (await ask(nodeRoutes.scope)).pods).toContainEqual({ uid: ids[1].pod });
    await ask(nodeRoutes.inventory, {
      counters: noProcesses(),
      containers: [...ids, good].map(({ pod, container }) => ({
        pod,
        container,
        builds: [idOfBuild(pod === good.pod ? fixed : build)],
      })),
    });
    // Builds travel apart from the list of where they run. Here they come last, when all else has been looked at.
    await expect.poll(() => story("old"), slowly).toEqual(["unpinned"]);
    await expect.poll(() => fromFleet(async (fleet) => (await readInventory(fleet)).nodes), slowly).toHaveLength(1);
    const writtenAt = Date.now();
    folder.write(
      "osv/b.json",
      JSON.stringify({ ...advisoryFor("example.com/lib", [{ introduced: "0" }, { fixed: "1.2.0" }]), id: "GO-2" }),
    );
    await expect.poll(async () => (await findingsRecord()).checkedAt, slowly).toBeGreaterThan(writtenAt);
    await ask(nodeRoutes.builds, { builds: [build, fixed] });
    await expect.poll(() => story("old"), slowly).toContain("finding advisory");
    folder.write("osv/b.json", "{");
    await expect
      .poll(() => command("status"), slowly)
      .toMatch(
        /has GO-2.*Rebuild it with 1.2.0.*Findings may be missing for local: the advisories cannot be read: b.json/s,
      );
    folder.remove("osv/b.json");
    await expect.poll(() => story("old"), slowly).toContain("cleared advisory");
    expect(story("ordinary")).toEqual([]);
  });

  test("an advisory in OSV's export is a finding too, and status says when the copy cannot be refreshed", async () => {
    const before = osv.replies.Go;
    osv.replies.Go = exportOf("Go", "example.com/old");
    await expect.poll(() => command("status"), slowly).toContain("has A-1");
    osv.replies.Go = [503];
    await expect
      .poll(() => command("status"), slowly)
      .toMatch(/has A-1.*Findings may be missing for local: the advisories for Go are as of .* answered 503/s);
    osv.replies.Go = before;
    await expect.poll(() => command("status"), slowly).not.toMatch(/has A-1|the advisories/);
  });

  test("an advisory is a finding only where its function is, and what is uncertain is a gap", async () => {
    const [functions, { folder }] = [functionsNamed(["example.com/kit.Used"]), it.stack.workspace];
    const build = goBuild("example.com/lean", { "example.com/kit": "v1.0.0" }, { functions: functions.index });
    const { pod, container } = await admit(named("lean"));
    for (const name of ["Used", "Unused"])
      folder.write(`osv/${name}.json`, JSON.stringify(advisoryIn(name, "example.com/kit", ["example.com/kit", name])));
    await expect.poll(async () => (await ask(nodeRoutes.scope)).pods).toContainEqual({ uid: pod });
    await ask(nodeRoutes.inventory, {
      counters: noProcesses(),
      containers: [{ pod, container, builds: [idOfBuild(build)] }],
    });
    await ask(nodeRoutes.builds, { builds: [build] });
    await expect.poll(() => command("status"), slowly).toContain("advisories are uncertain for 1 admitted program");

    await ask(nodeRoutes.builds, { builds: [build], functions: functions.parts });
    await expect.poll(() => command("status"), slowly).toContain("has Used: A fault (in example.com/kit.Used)");
    expect(await command("status")).not.toMatch(/Unused|uncertain/);
    const far = named("far");
    await admit({ ...far, spec: { ...far.spec, nodeName: "silent" } });
    await expect.poll(() => command("status"), slowly).toContain("the programs of 1 node are not reported");
    await it.api.delete(resourceOfKind(podKind, "tools"), "far");
    for (const name of ["Used", "Unused"]) folder.remove(`osv/${name}.json`);
    await expect.poll(() => story("lean"), slowly).toEqual(["unpinned", "finding advisory", "cleared advisory"]);
  });

  test("a node counts only for admitted pods in its scope, and what it says of any other is dropped", async () => {
    const hidden = await admit(named("hidden", {}, { namespace: "vault" }));
    const [own, plain] = [
      await admit(named("dropper")),
      await runPod(it.api, pod({ hostPID: false, nodeName: "n", metadata: { name: "plain" } })),
    ];
    const uids = async () => (await ask(nodeRoutes.use)).pods.map(({ uid }) => uid);
    await expect.poll(uids, slowly).toContain(own.pod);
    expect((await uids()).filter((uid) => [hidden.pod, plain.pod].includes(uid))).toEqual([]);
    // A program in a workload that no census has yet is a finding for one round only.
    for (const name of ["hidden", "dropper"]) await expect.poll(() => story(name), slowly).toEqual(["unpinned"]);

    const programs = [{ path: "/tmp/\u001b[2Jx", origin: "written" }];
    const run = { position: 0, totals: noTotals(), programs, since: Date.now(), isFromStart: true, isOver: false };
    await ask(nodeRoutes.totals, {
      at: Date.now(),
      lacks: {},
      runs: [
        ...[own, hidden, plain].map(({ pod, container }) => ({ ...run, pod, id: container.slice(0, 12) })),
        { ...run, pod: good.pod, id: good.container.slice(0, 12), programs: [] },
      ],
    });
    await expect.poll(() => story("dropper"), slowly).toContain("finding foreign-program");
    await expect.poll(() => command("status"), slowly).toContain("it ran /tmp/\\u001b[2Jx, which was written");
    expect([story("hidden"), story("plain")]).toEqual([["unpinned"], []]);
    await remove("dropper");
    await expect.poll(() => story("dropper"), slowly).toContain("cleared foreign-program");
  });

  test("a proposal can be uploaded as it is, and its patch makes a real DaemonSet fit it", async () => {
    const subject = greedy({ nodeName: "n" });
    it.upload("net.yaml", yaml(subject.allowlist));
    await it.processes.waitUntil("clusterAgent", async () => !(await it.denial(subject.pod)));
    const controller = controllerFor("DaemonSet", subject.pod);
    const { apiVersion, kind, metadata } = await it.api.put(resourceOf(controller), controller);
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
    const { pod: uid } = await runPod(it.api, {
      ...subject.pod,
      metadata: { name: "net-1", namespace: "tools", ownerReferences },
    });
    await expect
      .poll(() => command("review", "net"), slowly)
      .toContain("Unknown, since no node has reported on 1 of the 1 pod of DaemonSet tools/net");

    const totals = { ...noTotals(), capabilities: { NET_ADMIN: 2 }, mounts: { "/host/etc": { reads: 1, writes: 0 } } };
    await ask(nodeRoutes.totals, {
      at: Date.now(),
      lacks: {},
      runs: [
        {
          pod: uid,
          id: "",
          position: 0,
          totals,
          programs: [],
          since: Date.now() - 600_000,
          isFromStart: true,
          isOver: false,
        },
      ],
    });
    it.upload("idle.yaml", yaml(allowlist({ name: "idle", entry: { image: "idle" } })));
    await expect
      .poll(() => command("review"), slowly)
      .toMatch(/net +1 +10 min, 1 node +NET_ADMIN +privileged.*No pod has had these in the last 30 days:\n +idle /s);
    expect(fleetReview.safeParse(JSON.parse(await command("review", "net", "--propose", "-o", "json"))).success).toBe(
      true,
    );

    const proposal = await command("review", "net", "--propose");
    it.upload("net.yaml", proposal);
    await expect.poll(() => it.denial(subject.pod), slowly).toContain("privileged: is not permitted");
    await outputOf(runPatchIn(proposal, it.stack.description.kubeconfig));
    const { spec } = (await it.api.get(resourceOf(controller), "net")).spec.template;
    expect(spec).toMatchObject({ volumes: [{ name: "etc" }], containers: [{ volumeMounts: [{ readOnly: true }] }] });
    expect(spec.containers[0].securityContext).toEqual({ capabilities: { add: ["NET_ADMIN"], drop: ["ALL"] } });
  });

  test("a well-behaved pod has raised nothing", async () => {
    expect([story("good"), (await command("review", "good")).includes("Pod tools/good, 1 pod")]).toEqual([[], true]);
  });

  test("review names what is wrong with its arguments", async () => {
    const run = (...args) => hallpass(["review", ...args, "--dir", it.stack.workspace.folder.root]);
    expect(await run("nett")).toMatchObject({ status: 2, stderr: expect.stringContaining("Did you mean net?") });
    expect(await run("--propose")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("needs an allowlist's name"),
    });
  });
});
