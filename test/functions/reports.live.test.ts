import { randomUUID } from "node:crypto";
import { beforeEach, expect, test } from "vitest";
import { split } from "../../agents/cluster/sync/status-reporter.ts";
import { FleetReader } from "../../cli/fleet/reader.ts";
import { writeRecord } from "../../functions/runtime/records.ts";
import { generateSigningKey, reportKeyOf } from "../../infra/keys/generate.ts";
import { sign } from "../../rules/catalog/envelope.ts";
import { signerFrom } from "../../rules/catalog/keys.ts";
import { arrivalOf } from "../../rules/status/arrival.ts";
import { FleetView } from "../../rules/status/fleet.ts";
import { limits } from "../../schemas/limits.ts";
import { records } from "../../schemas/nats/records.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { reportEveryMs, silentAfterMs } from "../../schemas/records/reports.ts";
import { unitMs } from "../../schemas/time.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, now, yaml } from "../support/objects.ts";
import { steppedPipeline } from "../support/pipeline.ts";
import { makeKeys } from "../support/signing.ts";
import { suiteNats } from "../support/suite-nats.ts";

describeWith(["nats-server"], "clusters' reports", () => {
  const nats = suiteNats();
  const pems = { prod: generateSigningKey().privateKey, test: generateSigningKey().privateKey };
  const clusters = Object.entries(pems).map(([name, pem]) => ({ name, reportKey: reportKeyOf(pem) }));
  let it: Awaited<ReturnType<typeof steppedPipeline>>;

  const send = (kind, report, { via = "prod", signer = via } = {}) =>
    it.drain({
      subject: subjects.reports(via, kind),
      data: sign(reportTypes[kind], report, signerFrom(pems[signer], "")),
    });
  const status = (fields = {}) => ({
    cluster: "prod",
    generation: Date.now(),
    shard: 0,
    shards: 1,
    follows: [{ source: "main", path: "", below: true }],
    files: [],
    signers: [],
    ...fields,
  });
  const holding = ({ source, path, generation }, phase = "Installed") => [
    { source, path, generation, phase, installed: { generation } },
  ];
  const read = () => new FleetReader(nats.connection, it.clients.config, it.clients.keys.root).read();
  const fleet = async (later = 0) => new FleetView({ ...(await read()), now: Date.now() + later }).status();
  async function rollout(options = {}, later = 20_000) {
    const view = new FleetView({ ...(await read()), now: Date.now() + later });
    return arrivalOf(view.status().files, view, options);
  }
  const installedEvents = () => it.events.filter(({ type }) => type === "io.hallpass.installed.v1");

  beforeEach(async () => {
    it = await steppedPipeline(nats.connection, { clusters });
    await it.upload("a.yaml", yaml(allowlist()));
    await it.reconcile();
  });

  test("one cluster cannot report as another, on either's subject", async () => {
    await send("status", status(), { via: "test" });
    await send("status", status(), { via: "prod", signer: "test" });
    expect((await fleet()).clusters.map(({ state }) => state)).toEqual(["never reported", "never reported"]);
    await send("status", status());
    expect((await fleet()).clusters.map(({ state }) => state)).toEqual(["reporting", "never reported"]);
  });

  test("they may come late or twice, and an installation is announced once", async () => {
    const [old, current] = [
      status({ generation: 1 }),
      status({ generation: 2, files: holding(await it.entry("a.yaml")) }),
    ];
    for (const report of [current, old, current, { ...current, generation: 3 }]) await send("status", report);
    expect((await fleet()).files[0].clusters).toMatchObject([{ cluster: "prod", state: "installed" }]);
    expect(installedEvents()).toHaveLength(1);
  });

  test("one from a clock that was far ahead does not shut out the rest", async () => {
    await send("status", status({ generation: Date.now() + unitMs.d }));
    it.clients.now = () => Date.now() + 1000;
    await send("status", status({ files: holding(await it.entry("a.yaml")) }));
    expect(installedEvents()).toHaveLength(1);
  });

  test("nor does a clock that is set back silence a cluster", async () => {
    await send("status", status());
    it.clients.now = () => Date.now() + reportEveryMs + 1000;
    await send("status", status({ generation: Date.now() - unitMs.d, files: holding(await it.entry("a.yaml")) }));
    expect(installedEvents()).toHaveLength(1);
    expect((await fleet()).clocks).toMatchObject([{ of: "cluster", name: "prod" }]);
  });

  test("a cluster that has a higher generation than the catalog does not have the catalog's version", async () => {
    await send(
      "status",
      status({ files: holding({ ...(await it.entry("a.yaml")), generation: Date.now() + unitMs.d }) }),
    );
    expect((await fleet()).files[0].clusters).toMatchObject([{ state: "pending" }]);
  });

  test("status shows who is behind, who still has a removed file, and who is silent", async () => {
    const first = await it.entry("a.yaml");
    await send("status", status({ files: holding(first) }));
    await it.upload("a.yaml", yaml(allowlist({ name: "second" })));
    const { files, clusters } = await fleet(silentAfterMs + 1000);
    expect(files[0].clusters).toMatchObject([
      { cluster: "prod", state: "pending", generation: first.generation, silent: true, error: null },
    ]);
    expect(clusters[0]).toMatchObject({ state: "silent", installed: 0, behind: 1 });
    expect([await rollout({}, 100_000), (await rollout({ skipSilent: true }, 100_000)).outcome]).toEqual([
      { outcome: "waiting", reasons: ["prod: silent"], holds: [] },
      "unwanted",
    ]);

    await it.upload("a.yaml");
    expect((await fleet()).files).toMatchObject([{ state: "removed", clusters: [{ state: "removing" }] }]);
  });

  test("a cluster that has never reported is still waited for, if it must always install the file", async () => {
    await it.configure({
      clusters: [
        { name: "prod", alwaysInstall: ["a.yaml"] },
        { name: "test", alwaysInstall: ["a.yaml"], approvedPaths: [] },
      ],
    });
    expect(await rollout()).toEqual({ outcome: "waiting", reasons: ["prod: silent"], holds: [] });
  });

  test("a wait goes on while it is not known what a cluster wants", async () => {
    expect((await rollout({}, 0)).reasons).toContain("prod: it has not reported yet");
    await send("status", status({ generation: 1, follows: [], problem: "no trusted settings" }));
    expect((await rollout()).reasons).toEqual(["prod: no trusted settings"]);
    await send("status", status({ generation: 2, follows: [], shards: 2 }));
    expect((await rollout()).reasons).toEqual(["prod: part of its report is missing"]);
    await send("status", status({ generation: 3, follows: [], shards: 2, shard: 1 }));
    expect((await rollout()).outcome).toBe("unwanted");
  });

  test("and while new trust settings have yet to be applied", async () => {
    const workers = { hash: "", loadedAt: 1, seenAt: Date.now(), trust: { main: "stricter" } };
    await writeRecord(records.workerSettings, { value: workers, revision: 0 }, it.clients);
    expect(await rollout()).toEqual({
      outcome: "waiting",
      reasons: ["its source's new trust settings are not applied yet"],
      holds: [],
    });
  });

  test("the last good version of a refused file counts as installed", async () => {
    await it.upload("a.yaml", "[");
    await send("status", status({ files: holding(await it.entry("a.yaml"), "Stale") }));
    expect(await fleet()).toMatchObject({ files: [{ state: "refused" }], clusters: [{ installed: 1, behind: 0 }, {}] });
  });

  test("status believes no record that does not verify", async () => {
    const forged = sign(records.clusterStatus, { report: status(), heardAt: Date.now() }, makeKeys().signer);
    await it.clients.state.put(records.clusterStatus.key({ cluster: "prod", shard: 0 }), forged, 0);
    expect((await fleet()).clusters[0].state).toBe("never reported");
    await expect(new FleetReader(nats.connection, it.clients.config, makeKeys().root).read()).rejects.toMatchObject({
      code: "untrusted",
    });
  });

  test("a large cluster's files are split between reports that each fit, and only a changed one is sent again", async () => {
    const files = Array.from(
      { length: 5000 },
      (_, at) => holding({ source: "main", path: `${at}.yaml`, generation: 5 })[0],
    );
    const parts = split({ follows: [], files, holds: [], revocations: [], signers: [] }, 1);
    const shards = parts.map((part, shard) => status({ ...part, shard, shards: parts.length }));
    for (const report of shards) await send("status", report);
    const sizes = shards.map((report) => sign(reportTypes.status, report, it.clients.keys.signer).length);
    expect([sizes.length > 2, Math.max(...sizes) < limits.reportBytes]).toEqual([true, true]);
    expect(new FleetView(await read()).clusters[0].files.size).toBe(5000);
  });

  test("a repeated batch of decisions makes events with the same ids, which another cluster cannot take", async () => {
    const workload = { kind: "Pod", namespace: "tools", name: "a" };
    const decisions = [
      { outcome: "admitted", time: new Date(now).toISOString(), workload, mode: "enforce", needs: [], allowlist: "a" },
    ];
    const batch = { id: randomUUID(), decisions, dropped: 0 };
    for (const via of ["prod", "prod", "test"]) await send("decisions", { ...batch, cluster: via }, { via });
    const [first, repeat, other] = it.events.slice(-3).map(({ id }) => id);
    expect([first === repeat, first === other]).toEqual([true, false]);
  });
});
