import { randomUUID } from "node:crypto";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { preview } from "../../../agents/cluster/sync/preview.ts";
import { askClusters } from "../../../cli/fleet/ask.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { reportKeyOf } from "../../../infra/keys/generate.ts";
import { sign } from "../../../rules/catalog/envelope.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { enforcementSettings } from "../../../schemas/config/agent-config.ts";
import { records } from "../../../schemas/nats/records.ts";
import { subjects } from "../../../schemas/nats/subjects.ts";
import { digestsOnly } from "../../../schemas/records/catalog.ts";
import { maxAnswerBytes, questionType } from "../../../schemas/records/preview.ts";
import { resourceOf } from "../../support/cluster.ts";
import { allowlistFor, clusterKeys, FakeCluster, pipelineKeys } from "../../support/fake-cluster.ts";
import { allowlist, controllerFor, generated, pod, workloadOf } from "../../support/objects.ts";
import { makeKeys, settings } from "../../support/signing.ts";

const reportKey = reportKeyOf(clusterKeys.pems.pipeline.publicKey);

const fileAt = (path, bodies, requires = []) => ({
  documents: bodies.map((body) => ({ kind: body.kind, name: body.metadata.name, body })),
  places: [{ source: "main", path, requires, images: [] }],
});
const narrower = { files: [fileAt("cni.yaml", [allowlistFor("cni", "other")])] };
const withSettings = (fields, ...files) => ({ files, settings: settings(fields) });
const refusedIn = ({ impact }) => impact.refused.map(({ kind, name }) => `${kind}/${name}`);

/** A cluster in which the pod `cni` runs on the allowlist `cni`. */
async function started(changes = {}) {
  const it = new FakeCluster();
  const agent = await it.start("a", undefined, changes);
  await it.install("cni");
  await it.runPod("cni");
  const [connection, answers] = [it.nats.connect(), []];
  connection.nats.subscribe(subjects.previewAnswers("*"), { callback: (_, { data }) => answers.push(data) });
  const asking = (question, { signer = pipelineKeys.signer, timeoutMs = 500 } = {}) =>
    askClusters(question, { connection, signer, clusters: [{ name: "prod", reportKey }], timeoutMs, clock: it.clock });
  async function ask(question, options = {}) {
    const findings = asking(question, options);
    await it.advance(500);
    return (await findings).get("prod");
  }
  const create = (object) => it.api.apply(resourceOf(object), object);
  return { it, agent, answers, ask, asking, create };
}

describe("an upload", () => {
  test("that is narrower names the workload, its mode, its allowlist and the difference, and changes nothing", async () => {
    const { ask, agent } = await started({ enforcement: { namespaces: { tools: { mode: "warn" } } } });
    const differences = ["containers[main].image: cni does not match other"];
    expect((await ask(narrower)).impact).toMatchObject({
      refusedCount: 1,
      refused: [{ kind: "Pod", namespace: "tools", name: "cni", mode: "warn", allowlistNow: "cni", differences }],
    });
    expect([agent.admits("cni"), agent.admits("other")]).toEqual([true, false]);
  });

  test("answers for a controller with no pods, and not for what is refused already or has another allowlist", async () => {
    const { it, ask, create } = await started();
    await it.upload("cni.yaml", "cni", "job", "twice");
    await it.install("spare", allowlistFor("spare", "twice"));
    for (const kind of ["CronJob", "Deployment"]) {
      const object = controllerFor(kind, pod({ metadata: { name: "idle" }, container: { image: "job" } }));
      create({ ...object, spec: { ...object.spec, replicas: 0 } });
    }
    for (const name of ["twice", "stranger"]) await it.runPod(name);
    const finding = await ask({ files: [fileAt("cni.yaml", [allowlistFor("cni")])] });
    expect(refusedIn(finding)).toEqual(["CronJob/idle", "Deployment/idle"]);
  });

  test("names a workload that is held on the same file, and none that is held on another", async () => {
    const { it, ask } = await started();
    await it.install("dns");
    await it.runPod("dns");
    for (const name of ["cni", "dns"]) await it.upload(`${name}.yaml`, allowlistFor(name, "other"));
    expect(refusedIn(await ask(narrower))).toEqual(["Pod/cni"]);
  });

  test("to a path that the cluster does not ask for leaves it unaffected, and stands in for nothing", async () => {
    const { it, ask } = await started();
    const successor = fileAt("next.yaml", [allowlistFor("next", "cni")]);
    expect((await ask({ files: [successor] })).impact.isAffected).toBe(false);
    expect(refusedIn(await ask({ files: [...narrower.files, successor] }))).toEqual(["Pod/cni"]);
    await it.sync("next", ["next.yaml"]);
    expect((await ask({ files: [...narrower.files, successor] })).impact).toMatchObject({
      isAffected: true,
      refused: [],
    });
  });

  test("is judged under the source's need for digests, and under revocations", async () => {
    const { it, ask } = await started();
    expect(refusedIn(await ask({ files: [fileAt("cni.yaml", [allowlistFor("cni")], [digestsOnly])] }))).toEqual([
      "Pod/cni",
    ]);
    const renamed = { files: [fileAt("cni.yaml", [allowlistFor("renamed", "cni")])] };
    expect(refusedIn(await ask(renamed))).toEqual([]);
    await it.revoke("renamed");
    expect(refusedIn(await ask(renamed))).toEqual(["Pod/cni"]);
  });

  test("that this release could not install is not called safe", async () => {
    const { ask } = await started();
    const finding = await ask({ files: [fileAt("cni.yaml", [allowlistFor("cni")], ["something-new"])] });
    expect(finding).toEqual({ problem: expect.stringContaining("Upgrade the cluster agent") });
  });
});

describe("a change of settings", () => {
  const inGroup = { approvedPaths: [["g/*"]], alwaysInstall: ["g/*"] };

  test("to a wave that a version has not reached lists the workloads that run on that", async () => {
    const { it, ask } = await started();
    it.publishSettings({ waves: { main: "" } });
    await it.sync("new", ["new.yaml"]);
    await it.rollOut("new.yaml", "new");
    await it.runPod("new");
    const refusedAs = async (group) => refusedIn(await ask(withSettings({ waves: { main: group } })));
    expect([await refusedAs(""), await refusedAs("other")]).toEqual([[], ["Pod/new"]]);
  });

  test("to an empty folder lists the files and the workloads", async () => {
    const { ask } = await started();
    expect((await ask(withSettings(inGroup))).impact).toMatchObject({
      leaving: [{ source: "main", path: "cni.yaml", allowlists: ["cni"] }],
      refused: [{ name: "cni" }],
      losesAll: true,
    });
  });

  test.each(["cni", "renamed"])("to a folder with an equivalent, named %s, takes nothing", async (name) => {
    const { ask } = await started();
    const { impact } = await ask(withSettings(inGroup, fileAt("g/a.yaml", [allowlistFor(name, "cni")])));
    expect(impact).toMatchObject({ leavingCount: 1, refused: [], losesAll: false });
  });

  test("does not count on a file that would lose one of its names to another", async () => {
    const { ask } = await started();
    const [first, second] = [[allowlistFor("x")], [allowlistFor("x"), allowlistFor("cni")]];
    const finding = await ask(withSettings(inGroup, fileAt("g/1.yaml", first), fileAt("g/2.yaml", second)));
    expect(refusedIn(finding)).toEqual(["Pod/cni"]);
  });

  test("loses all with no workload too, unless a name stays", async () => {
    const { it, ask } = await started();
    await it.deletePod("cni");
    const losesAllWith = async (name) =>
      (await ask(withSettings(inGroup, fileAt("g/a.yaml", [allowlistFor(name)])))).impact.losesAll;
    expect([await losesAllWith("unrelated"), await losesAllWith("cni")]).toEqual([true, false]);
  });

  test("that drops a path from alwaysInstall takes only what no synchronizer asks for", async () => {
    const { it, ask } = await started();
    it.publishSettings({ alwaysInstall: ["*"] });
    await it.upload("csi.yaml", "csi");
    await it.runPod("csi");
    expect(refusedIn(await ask(withSettings({})))).toEqual(["Pod/csi"]);
  });

  test("does not answer for a file that only a deleted synchronizer keeps", async () => {
    const { it, ask, agent } = await started();
    it.api.delete(resources.synchronizers, "cni");
    await it.advance();
    expect([agent.admits("cni"), refusedIn(await ask(withSettings({})))]).toEqual([true, []]);
  });

  test("that adds a binding takes a pass though no file goes", async () => {
    const { ask } = await started();
    const { impact } = await ask(withSettings({ bindings: [{ path: "*", namespaces: ["elsewhere"] }] }));
    expect(impact).toMatchObject({ leaving: [], refused: [{ differences: [expect.stringContaining("is bound to")] }] });
  });
});

describe("no answer is given", () => {
  test.each([
    ["a stranger's key", narrower, makeKeys().signer],
    ["the cluster's own key", narrower, clusterKeys.signer],
    ["another cluster's settings", withSettings({ cluster: "other" }), undefined],
    ["a requirement of a later release", { ...narrower, requires: ["new"] }, undefined],
  ])("to a question with %s", async (_, question, signer) => {
    const { ask, answers, agent } = await started();
    await ask(question, { signer });
    expect([answers, agent.warnings]).toMatchObject([[], [{ message: "ignored a preview's question" }]]);
  });

  test("to a key that has been withdrawn, even before the Secrets say so", async () => {
    const { it, ask, answers } = await started();
    const next = makeKeys({ root: pipelineKeys.pems.root, generation: 2 });
    it.api.fail(/^a .*secrets/);
    it.nats.put(records.keyList.key(), next.list.bytes);
    await ask(narrower);
    expect(answers).toEqual([]);
    expect(refusedIn(await ask(narrower, { signer: next.signer }))).toEqual(["Pod/cni"]);
  });

  test("by a replica that does not lead", async () => {
    const { it, ask, answers } = await started();
    await it.start("b");
    await ask(narrower);
    expect(answers).toHaveLength(1);
  });
});

test.each(["pods", "cronjobs", "secrets", "allowlistsynchronizers"])(
  "a cluster that has lost its watch of %s cannot tell, and answers a repeat once it can",
  async (plural) => {
    const { it, ask, asking } = await started();
    const mend = it.api.cutOff(new RegExp(plural));
    await it.advance(1000);
    expect(await ask(narrower)).toEqual({ problem: expect.stringContaining("no current view") });

    const findings = asking(narrower, { timeoutMs: 60_000 });
    await it.advance();
    mend();
    await it.advance(60_000);
    expect(refusedIn((await findings).get("prod"))).toEqual(["Pod/cni"]);
  },
);

test("a repeated question is answered from memory", async () => {
  const { it, answers } = await started();
  const question = sign(questionType, { id: randomUUID(), ...narrower }, pipelineKeys.signer);
  it.nats.announce(subjects.previewQuestions(), question);
  await it.advance();
  await it.deletePod("cni");
  it.nats.announce(subjects.previewQuestions(), question);
  await it.advance();
  expect(answers).toEqual([answers[0], answers[0]]);
});

describe("an answer holds no secret", () => {
  const container = (suffix = "") => ({
    image: "app",
    env: [{ name: "PLAIN", value: `s3cret-env${suffix}` }],
    args: [`--password=s3cret-arg${suffix}`, `--tenant=corp-4711${suffix}`],
    command: ["run", `--token=s3cret-command${suffix}`],
  });
  const [running, edited] = ["", "0"].map((suffix) => pod({ metadata: { name: "app" }, container: container(suffix) }));
  const { env, args, command } = container();
  const entry = (fields) => allowlist({ name: "app", entry: { ...container(), env: [{ name: "PLAIN" }], ...fields } });
  const exactWith = (fields) => generated(pod({ metadata: { name: "app" }, container: { ...container(), ...fields } }));

  test.each([
    ["a variable that is not listed", entry({ env: [] }), "env: PLAIN is not listed"],
    ["arguments that are not listed", entry({ args: [] }), "--tenant=[redacted]"],
    ["another command", entry({ command: ["run"] }), "--token=[redacted]"],
    ["an exact allowlist with another value", exactWith({ env: container("0").env }), "env[PLAIN].value"],
    ["an exact allowlist with other arguments", generated(edited), "[redacted]"],
    ["an exact allowlist with the arguments reordered", exactWith({ env, command, args: args.toReversed() }), "args"],
  ])("for %s", async (_, next, shown) => {
    const { it, ask, create } = await started({ enforcement: { redact: ["corp-\\d+"] } });
    await it.install("app", entry({}));
    create(running);
    await it.advance();
    const text = JSON.stringify(await ask({ files: [fileAt("app.yaml", [next])] }));
    expect(text).toContain(shown);
    expect(text).not.toMatch(/s3cret|4711/);
  });

  test("in a name, or in a difference that only a pattern finds", async () => {
    const { it, ask } = await started({ enforcement: { redact: ["corp-\\d+"] } });
    await it.install("app", allowlistFor("app", "corp-4711"));
    await it.runPod("corp-4711");
    const { impact } = await ask({ files: [fileAt("app.yaml", [allowlistFor("app")])] });
    expect(impact.refused).toMatchObject([
      { name: "[redacted]", differences: [expect.stringContaining("[redacted]")] },
    ]);
  });
});

describe("a large cluster", () => {
  async function previewOf(pods, clock = { now: () => 0, monotonic: () => 0 }) {
    const file = fileAt("cni.yaml", [allowlistFor("cni")]);
    const entry = { value: { ...file.places[0], content: { upload: { version: "1" }, ...file, requires: [] } } };
    const known = pods.map(({ name, owner, namespace = "tools" }) => {
      const object = pod({ metadata: { name, namespace }, nodeName: name, container: { image: "cni" } });
      const workload = { ...workloadOf(object), owner: { kind: "DaemonSet", name: owner } };
      return { privileged: { workload, profile: "standard", family: owner } };
    });
    const stored = {
      settings: { value: settings({ alwaysInstall: ["*"] }) },
      files: new Map([["main/cni.yaml", { notes: { ...file.places[0], failedNames: [] }, entry }]]),
      ...{ revocations: new Map(), learned: new Map(), holds: new Map(), ignored: [] },
    };
    const ports = {
      clock,
      config: {
        namespace: "hallpass",
        enforcement: enforcementSettings.parse({ namespaces: { a: { mode: "audit" } } }),
      },
      readStored: () => stored,
      secrets: { isWatching: true },
      synchronizers: { isWatching: true, all: [] },
      workloads: new Map([["Pod", { isWatching: true, values: () => known }]]),
    };
    return (question) => preview(question, ports);
  }
  const times = (length, make) => Array.from({ length }, (_, at) => make(at));

  test("decides once for each controller, however its pods are interleaved", async () => {
    const ask = await previewOf(times(1000, (at) => ({ name: `p-${at}`, owner: `d-${at % 200}` })));
    const decisions = vi.spyOn(AllowlistIndex.prototype, "revokedImagesIn");
    onTestFinished(() => decisions.mockRestore());
    await ask({ files: [fileAt("cni.yaml", [allowlistFor("cni")])] });
    expect(decisions).toHaveBeenCalledTimes(200);
  });

  test("gives way to other work every few milliseconds", async () => {
    let elapsed = 0;
    const clock = { now: () => 0, monotonic: () => elapsed++, sleep: vi.fn() };
    const ask = await previewOf(
      times(100, (at) => ({ name: `p-${at}`, owner: `d-${at}` })),
      clock,
    );
    await ask(narrower);
    expect(clock.sleep.mock.calls.length).toBeGreaterThanOrEqual(20);
  });

  test("counts every refused workload, and lists as many as fit, those under enforce first", async () => {
    const ask = await previewOf(
      times(2000, (at) => ({ name: `p-${at}`, owner: `d-${at}`, namespace: at % 2 ? "a" : "b" })),
    );
    const { impact } = await ask(narrower);
    expect([impact.refusedCount, new Set(impact.refused.map(({ mode }) => mode))]).toEqual([
      2000,
      new Set(["enforce"]),
    ]);
    expect(JSON.stringify(impact).length).toBeLessThan(maxAnswerBytes);
  });
});
