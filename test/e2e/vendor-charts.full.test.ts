import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { resourceOfKind, resources } from "../../clients/kubernetes/resources.ts";
import { podKind } from "../../schemas/kubernetes/workload.ts";
import { listAll, startCluster } from "../support/cluster.ts";
import { outputOf } from "../support/command.ts";
import { helmFor } from "../support/helm.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, pod, yaml } from "../support/objects.ts";
import { writeVendorChart } from "../support/vendor-chart.ts";

const refused = { status: 1, stderr: expect.stringContaining("needs an allowlist") };

describeWith([...clusterPrograms, "helm"], "vendors' charts, with real Helm", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  let helm;
  let chartFolder;

  /** A release whose versions v1 and v2 each have an allowlist, in a file of its own. */
  function release(name, { hook, folder = name }) {
    const pathOf = (version) => `${folder}/${version}.yaml`;
    for (const version of ["v1", "v2"]) {
      const document = allowlist({ name: `${name}-${version}`, entry: { image: name, args: [version] } });
      it.upload(pathOf(version), yaml(document));
    }
    const pods = async () =>
      (await listAll(it.api, resourceOfKind(podKind, "tools")))
        .filter(({ metadata }) => metadata.labels.app === name)
        .map(({ spec }) => `${spec.containers[0].args} ${spec.containers[0].image.split(":")[1]}`);
    return {
      deploy(arg, { listing = [arg], tag = "one" } = {}, ...more) {
        const values = `--set=hook=${hook},arg=${arg},tag=${tag},paths={${listing.map(pathOf)}}`;
        return helm("upgrade", "--install", name, chartFolder, values, ...more);
      },
      rollBack: (...revision) => helm("rollback", name, ...revision),
      /** Waits for the real controllers to have made the pod. */
      runs: (version, tag = "one") => expect.poll(pods).toEqual([`${version} ${tag}`]),
      denial: (version) => it.denial(pod({ container: { image: name, args: [version] } })),
      ready: () => it.ready(name),
      synchronizer: () => it.api.get(resources.synchronizers, name),
    };
  }

  /** Asks the API server for a pod of each version, without a pause, until the steps are over. Returns the refusals. */
  async function probing(chart, versions, steps) {
    const refusals = [];
    let isOver = false;
    const probers = versions.map(async (version) => {
      do refusals.push(await chart.denial(version));
      while (!isOver);
    });
    try {
      await steps();
    } finally {
      isOver = true;
      await Promise.all(probers);
    }
    return refusals.filter(Boolean);
  }

  /** Helm races the file's way from NATS to the cluster. This makes it win, as it often does by itself. */
  async function withSlowCatalog(step) {
    process.kill(it.processes.pids.nats, "SIGSTOP");
    try {
      return await step();
    } finally {
      process.kill(it.processes.pids.nats, "SIGCONT");
    }
  }

  async function installAtSecondTry(chart) {
    expect(await withSlowCatalog(() => chart.deploy("v1", {}, "--wait", "--timeout=1m"))).toMatchObject(refused);
    await chart.ready();
    await outputOf(chart.deploy("v1"));
    await chart.runs("v1");
  }

  async function upgradeInPlace(chart, tag) {
    const { status } = await chart.deploy("v1", { tag });
    await chart.ready();
    return status;
  }

  const setGrace = (removalGrace) => it.restartAgent({ sync: { removalGrace } });

  beforeAll(async () => {
    it = await startCluster({
      controllers: ["deployment", "replicaset"],
      pipeline: async () => ({ alwaysInstall: ["always/*"] }),
    });
    await it.addNamespace("tools");
    chartFolder = writeVendorChart(it.stack.workspace.folder.path("chart"));
    const run = helmFor(it.stack.workspace.folder.path("helm"), it.stack.description.kubeconfig);
    helm = (...args) => run(...args, "--namespace=tools");
  });
  afterAll(() => it?.stop());

  async function expectSmoothLifeCycle(chart) {
    const refusals = await probing(chart, ["v1", "v2"], async () => {
      await outputOf(withSlowCatalog(() => chart.deploy("v1")));
      await chart.runs("v1");
      await outputOf(withSlowCatalog(() => chart.deploy("v2")));
      await chart.runs("v2");
      await chart.ready();
      await outputOf(chart.rollBack());
      await chart.runs("v1");
      await chart.ready();
    });
    expect(refusals).toEqual([]);
  }

  describe("whose synchronizer is a hook", () => {
    test("Helm does not wait for Ready, even with --wait, so a first install can need a second try", async () => {
      await installAtSecondTry(release("first", { hook: true }));
    });

    test("an upgrade makes the hook anew, and no pod is refused meanwhile, or in a rollback", async () => {
      const chart = release("steady", { hook: true });
      await installAtSecondTry(chart);
      const before = await chart.synchronizer();
      const refusals = await probing(chart, ["v1"], async () => {
        for (const tag of ["two", "three", "four", "five"]) expect(await upgradeInPlace(chart, tag)).toBe(0);
        await chart.runs("v1", "five");
        await outputOf(chart.rollBack());
        await chart.runs("v1", "four");
      });
      expect(refusals).toEqual([]);
      expect((await chart.synchronizer()).metadata.uid).not.toBe(before.metadata.uid);
    });

    test("an upgrade that needs an added path can need a second try, and the old pods are never refused", async () => {
      const chart = release("adding", { hook: true });
      await installAtSecondTry(chart);
      const upgrade = () => chart.deploy("v2", { listing: ["v1", "v2"] });
      const refusals = await probing(chart, ["v1"], async () => {
        expect(await withSlowCatalog(upgrade)).toMatchObject(refused);
        await chart.ready();
        await outputOf(upgrade());
        await chart.runs("v2");
        await outputOf(chart.rollBack("2"));
        await chart.runs("v1");
      });
      expect(refusals).toEqual([]);
    });
  });

  describe("whose synchronizer is an ordinary object", () => {
    test("Helm sends the workload first, so a first install fails, and an upgrade on the same path is smooth", async () => {
      const chart = release("plain", { hook: false });
      expect(await chart.deploy("v1")).toMatchObject(refused);
      await chart.ready();
      const refusals = await probing(chart, ["v1"], async () => {
        for (const tag of ["one", "two"]) expect(await upgradeInPlace(chart, tag)).toBe(0);
        await chart.runs("v1", "two");
      });
      expect(refusals).toEqual([]);
    });

    test("an upgrade to another path fails, the running pods' allowlist is held, and once it has gone the way back fails too", async () => {
      const chart = release("swapping", { hook: false });
      await installAtSecondTry(chart);
      expect(await chart.deploy("v2")).toMatchObject(refused);
      await chart.ready();
      expect(await chart.denial("v1")).toBeUndefined();
      await chart.runs("v1");

      await outputOf(chart.deploy("v2"));
      await expect.poll(() => chart.denial("v1")).toContain("needs an allowlist");
      expect(await chart.rollBack("2")).toMatchObject(refused);
    });
  });

  describe("once a deleted synchronizer's grace is over", () => {
    test("a rollback, which runs no hook, has lost the allowlist of a path that the upgrade replaced", async () => {
      const chart = release("moving", { hook: true });
      await installAtSecondTry(chart);
      const refusals = await probing(chart, ["v1"], async () => {
        expect(await withSlowCatalog(() => chart.deploy("v2"))).toMatchObject(refused);
        await chart.ready();
        await outputOf(chart.deploy("v2"));
        await chart.runs("v2");
        await outputOf(chart.rollBack("2"));
        await chart.runs("v1");
      });
      expect([refusals, (await chart.synchronizer()).spec.allowlistPaths]).toEqual([[], ["moving/v2.yaml"]]);

      await setGrace("0s");
      await it.releaseHolds("moving/v1.yaml");
      await expect.poll(() => chart.denial("v1")).toContain("needs an allowlist");

      // With no grace the hook's own deletion could fail this upgrade.
      await setGrace("10m");
      await outputOf(chart.deploy("v2"));
      expect(await chart.rollBack("2")).toMatchObject(refused);
    });

    test("the control: with no grace, the prober sees pods refused during an upgrade that changes no path", async () => {
      await setGrace("0s");
      const chart = release("control", { hook: true });
      // No workload runs on v2, so nothing holds it.
      const upgrade = () => chart.deploy("v1", { listing: ["v1", "v2"] }).then(chart.ready);
      await upgrade();
      // The gap lasts some tens of milliseconds, and the agent may see the deletion and the creation as one.
      const refusals = () => probing(chart, ["v2"], upgrade);
      await expect.poll(refusals).toContainEqual(expect.stringContaining("needs an allowlist"));
    });

    describe.each([
      ["a hook", true],
      ["an ordinary object", false],
    ])("a chart with %s installs, moves to another path and rolls back with no refusal", (_, hook) => {
      beforeAll(() => setGrace("0s"));

      test("if its folder is always installed", async () => {
        const chart = release(`always-${hook}`, { hook, folder: `always/${hook}` });
        for (const version of ["v1", "v2"]) await expect.poll(() => chart.denial(version)).toBeUndefined();
        await expectSmoothLifeCycle(chart);
      });

      test("if a synchronizer outside the chart has its folder", async () => {
        const chart = release(`beside-${hook}`, { hook });
        await it.sync(`own-${hook}`, [`beside-${hook}/*`]);
        await expect.poll(() => it.files(`own-${hook}`)).toHaveLength(2);
        await it.ready(`own-${hook}`);
        await expectSmoothLifeCycle(chart);
      });
    });
  });
});
