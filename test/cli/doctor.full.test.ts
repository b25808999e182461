import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { canaryName } from "../../agents/cluster/install/webhook-lock.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { issueCertificate } from "../../clients/tls/certificates.ts";
import { generateSigningKey } from "../../infra/keys/generate.ts";
import { startPipeline } from "../../infra/local/services/pipeline.ts";
import { hallpassLaunch } from "../../infra/local/workspace/workspace.ts";
import { freePort, isListening, loopback } from "../../infra/processes/ports.ts";
import { findProgram } from "../../infra/programs/programs.ts";
import { KiB, MiB } from "../../schemas/limits.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";
import { resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass } from "../support/command.ts";
import { doctor, initIn, ownWorkspace, pipelineIn, skewedBy } from "../support/doctor.ts";
import { startGcs } from "../support/gcs.ts";
import { startNatsCluster } from "../support/nats-cluster.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, controllerFor, documentsIn, kubeconfigOf, pod, yaml } from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";
import { policy } from "../support/tracing/objects.ts";
import { startTracedNode } from "../support/tracing/stack.ts";

const saying = (result: string, words: string) => ({ result, message: expect.stringContaining(words) });

/** A port that takes connections and never answers, as behind a firewall that drops them. */
async function silentPort() {
  const server = createServer((socket) => socket.on("error", () => undefined).resume()).listen(0, loopback);
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

describeWith(["nats-server"], "doctor on the NATS that init sets up", () => {
  async function start(change) {
    const [workspace, port] = [ownWorkspace(), await freePort()];
    const path = await initIn(workspace, `tls://${loopback}:${port}`);
    await change(path);
    const command = await findProgram("nats-server", workspace);
    workspace.processes.start("nats", { command, args: ["--config", path("nats/server.conf")] });
    await workspace.processes.waitUntil("nats", () => isListening(port));
    return { path, run: () => doctor(["--config", path("hallpass.yaml")]) };
  }

  const certificateFor = (lifeMs: number) => async (path) => {
    const [certificate, key] = ["crt", "key"].map((it) => readFileSync(path(`nats/ca.${it}`), "utf8"));
    const issued = await issueCertificate({ certificate, key }, [loopback], lifeMs);
    writeFileSync(path("nats/server.crt"), issued.certificate);
    writeFileSync(path("nats/server.key"), issued.key);
  };

  test("a certificate that has expired is named, though nothing can connect", async () => {
    const { checks } = await (await start(certificateFor(-1000))).run();
    expect(checks.nats).toMatchObject({ result: "fault", message: expect.stringContaining("certificate has expired") });
    expect(checks.certificates).toMatchObject({
      result: "fault",
      message: expect.stringMatching(/^The certificate of NATS at .* expired at/),
      remedy: expect.stringContaining("hallpass keys renew-tls"),
    });
  });

  test("a certificate near its end, a store too small for the streams and a missing worker are all found at once", async () => {
    const { path, run } = await start(async (path) => {
      await certificateFor(300_000)(path);
      const config = readFileSync(path("nats/server.conf"), "utf8");
      writeFileSync(path("nats/server.conf"), config.replace("jetstream: {", "jetstream: { max_file_store: 8MB,"));
    });
    const { status, checks, unwell, stdout } = await run();
    expect(status).toBe(1);
    expect(unwell).toMatchObject({
      certificates: "fault",
      "nats-storage": "fault",
      "nats-streams": "fault",
      workers: "fault",
    });
    expect(checks.nats.result).toBe("ok");
    expect(checks.certificates.message).toContain("expires in 4 min");
    expect(checks["nats-storage"].message).toBe("It cannot reserve the 16 MiB that the streams need.");
    expect(stdout).not.toContain(readFileSync(path("nats/pipeline.nk"), "utf8").trim());
  });
});

describeWith(["nats-server"], "doctor on a pipeline", () => {
  async function healthy(settings = undefined) {
    const workspace = ownWorkspace();
    const it = await pipelineIn(workspace, settings);
    await expect.poll(async () => (await it.doctor()).status).toBe(0);
    return { ...it, ...workspace, check: async (name: string) => (await it.doctor()).checks[name] };
  }

  test("a store that fills up is a warning, then a fault, and then refuses a write", async () => {
    const { nats, folder, processes, connect, check } = await healthy();
    const connection = await connect(nats.url, nats.pipelineCredentials);
    const manager = await connection.nats.jetstreamManager();
    for (const name of Object.values(streams)) await manager.streams.update(name, { max_bytes: MiB });
    await manager.streams.add({ name: "filler" });
    const config = readFileSync(folder.path("nats/server.conf"), "utf8");
    folder.write("nats/server.conf", config.replace("jetstream: {", "jetstream: { max_file_store: 40MB,"));
    await processes.stop("nats");
    processes.start("nats");
    await expect.poll(() => check("nats-storage")).toMatchObject(saying("warning", "less than 256 MiB"));

    const filler = (await connect(nats.url, nats.pipelineCredentials)).nats.jetstream();
    async function fill(bytes: number, each = 512 * KiB) {
      for (let sent = 0; sent < bytes; sent += each)
        await filler.publish("filler", Buffer.alloc(each), { timeout: 2000 });
    }
    await fill(12 * MiB);
    expect(await check("nats-storage")).toMatchObject(
      saying("fault", "It holds 13 MiB, and has room for less than 32 MiB"),
    );
    for (const each of [512 * KiB, 4 * KiB, 1]) await expect(fill(40 * MiB, each)).rejects.toThrow();
    expect(await check("nats-storage")).toMatchObject(saying("fault", "did not store a message"));
  });

  test("a worker whose clock is behind is at fault for that alone", async () => {
    const it = await healthy();
    await it.restartWorker(skewedBy(-150_000));
    await expect.poll(async () => (await it.doctor()).unwell).toEqual({ clocks: "fault" });
    expect((await it.check("clocks")).message).toBe("The clock of a worker is 2 min behind that of NATS.");
  });

  test("a worker that was killed is a fault, and what it last saw no longer counts", async () => {
    const it = await healthy();
    await it.processes.stop("worker", "SIGKILL");
    await expect
      .poll(async () => (await it.doctor()).unwell, { interval: 3000 })
      .toEqual({
        workers: "fault",
        version: "unknown",
        functions: "unknown",
        archive: "unknown",
        "source bucket bucket": "unknown",
        "source bucket notifications": "unknown",
      });
  });

  test("an archive that cannot be read, a source that has gone, and dead letters are each a fault", async () => {
    const it = await healthy(async () => ({ retryDelays: [] }));
    const connection = await it.connect(it.nats.url, it.nats.pipelineCredentials);
    await connection.nats.jetstream().publish(subjects.hints, "not a hint");
    await expect.poll(async () => (await it.doctor()).unwell).toEqual({ "dead-letters": "fault" });
    expect((await it.check("dead-letters")).details).toEqual([expect.stringMatching(/^verify-upload: /)]);

    it.folder.write("archive", "a file where the folder should be");
    await expect.poll(() => it.check("archive")).toMatchObject(saying("fault", "ENOTDIR"));
    rmSync(it.folder.path("bucket"), { recursive: true });
    await expect.poll(() => it.check("source bucket bucket")).toMatchObject(saying("fault", "cannot read it"));
    expect(await it.check("functions")).toMatchObject(saying("fault", "reconcile failed"));
  });

  test("another root key, an unfinished rotation and a credential that NATS does not know are told apart", async () => {
    const it = await healthy();
    const config = readFileSync(it.folder.path("hallpass.yaml"), "utf8");
    const withOther = (from: string, to: string) =>
      doctor(["--config", it.folder.write("other.yaml", config.replace(from, to))]);
    it.folder.write("other.pub", generateSigningKey().publicKey);
    expect((await withOther("keys/root.pub", "other.pub")).checks.keys).toMatchObject(saying("fault", "other.pub"));

    const stranger = (await initIn(it, "tls://localhost:4222"))("nats/pipeline.nk");
    const { checks } = await withOther(it.nats.pipelineCredentials, stranger);
    expect(checks.nats).toMatchObject({ result: "fault", remedy: expect.stringContaining("nats.credentials") });

    await hallpass(["keys", "rotate", "--config", it.folder.path("hallpass.yaml")]);
    await expect.poll(async () => (await it.doctor()).unwell).toEqual({ keys: "warning" });
    expect((await it.doctor()).status).toBe(0);
  });

  test("a probe reaches the worker from a folder, and does not from a GCS bucket that has no subscription", async () => {
    const workspace = ownWorkspace();
    const gcs = await startGcs((stop) => workspace.defer(stop));
    const sources = [
      { name: "here", folder: "bucket" },
      { name: "gcs", url: "gs://allowlists", endpoint: gcs.url },
    ];
    const it = await pipelineIn(workspace, async () => ({ sources }));
    await expect.poll(async () => (await it.doctor()).unwell).toEqual({ "source gcs notifications": "unknown" });
    const { unwell, checks, stderr } = await it.doctor(["--write-probe", "--timeout", "10s"]);
    expect(unwell).toEqual({ "source gcs notifications": "fault" });
    expect(checks["source here notifications"].result).toBe("ok");
    expect(stderr).not.toContain("warning");
    expect(gcs.seen.map(({ method }) => method).filter((it) => it !== "GET")).toEqual(["POST", "DELETE"]);
    expect([gcs.buckets.get("allowlists").size, readdirSync(workspace.folder.path("bucket"))]).toEqual([0, []]);
  });

  test("a bucket that may be listed and not read is a fault", async () => {
    const workspace = ownWorkspace();
    const gcs = await startGcs((stop) => workspace.defer(stop));
    gcs.put("allowlists", "a.yaml", yaml(allowlist()));
    gcs.interfere = ({ url }) => (url.searchParams.get("alt") === "media" ? [403, "denied"] : undefined);
    const sources = [{ name: "gcs", url: "gs://allowlists", endpoint: gcs.url }];
    const it = await pipelineIn(workspace, async () => ({ sources }));
    const bucket = async () => (await it.doctor()).checks["source gcs bucket"];
    await expect.poll(bucket).toMatchObject(saying("fault", "gs://allowlists/a.yaml"));
    gcs.interfere = () => undefined;
    await expect.poll(bucket).toMatchObject({ result: "ok" });
  });

  test("a NATS that hangs is a fault, within the time-out, and its URL's password is not printed", async () => {
    const [workspace, port] = [ownWorkspace(), await silentPort()];
    const path = await initIn(workspace, `tls://${loopback}:${port}`);
    writeFileSync(
      path("hallpass.yaml"),
      readFileSync(path("hallpass.yaml"), "utf8").replaceAll("tls://", "tls://me:hunter2@"),
    );
    const { status, checks, stdout, stderr } = await doctor(["--config", path("hallpass.yaml"), "--timeout", "6s"]);
    expect([status, checks.nats.details]).toEqual([1, [`${loopback}:${port}: it did not answer in time`]]);
    expect(stdout + stderr).not.toContain("hunter2");
  });
});

describeWith(["nats-server-newest", "nats-server-oldest"], "doctor on a cluster of NATS servers", () => {
  async function start(program) {
    const workspace = ownWorkspace();
    const { nats } = await startNatsCluster(workspace, program);
    const settings = { url: nats.url, credentials: nats.pipelineCredentials, replicas: 3 };
    startPipeline(workspace, nats, { nats: settings, clusters: [], reconcileEvery: "1s" });
    return { ...workspace, run: () => doctor(["--dir", workspace.folder.root]) };
  }

  test("it passes, until a server is lost", async () => {
    const { run, processes } = await start("nats-server-newest");
    await expect.poll(async () => (await run()).unwell).toEqual({});
    await processes.stop("nats3");
    await expect.poll(async () => (await run()).unwell).toMatchObject({ nats: "fault", "nats-streams": "fault" });
  });

  test("version 2.9 is a fault", async () => {
    const { run } = await start("nats-server-oldest");
    expect((await run()).checks["nats-version"]).toMatchObject(saying("fault", "is version 2.9.10 and in a cluster"));
  });
});

test("an API server that hangs is one fault, and no check passes", async () => {
  const scratch = new Scratch();
  onTestFinished(() => scratch.remove());
  const kubeconfig = scratch.write("kubeconfig", yaml(kubeconfigOf(`https://${loopback}:${await silentPort()}`)));
  const { status, checks } = await doctor(["--kubeconfig", kubeconfig, "--timeout", "4s"]);
  const known = Object.values(checks).filter(({ result }) => result !== "unknown");
  expect([status, known]).toMatchObject([1, [{ check: "api-server", ...saying("fault", "in time") }]]);
});

describeWith(clusterPrograms, "doctor on a cluster", () => {
  let it;
  const both = () =>
    doctor([
      "--kubeconfig",
      it.stack.description.kubeconfig,
      "--dir",
      it.stack.workspace.folder.root,
      "--cluster",
      "local",
    ]);
  const unwell = async () => (await both()).unwell;
  const inBoth = (check: string, result: string) => ({ [check]: result, [`cluster local ${check}`]: result });
  beforeAll(async () => {
    it = await startCluster({ intervals: { resync: "250ms" } });
    await it.addNamespace("tools");
    await it.processes.waitUntil("clusterAgent", async () => (await both()).status === 0);
  });
  afterAll(() => it?.stop());

  test("a user who may not look gets no verdict", async () => {
    const file = it.stack.description.kubeconfig;
    const [config] = documentsIn(readFileSync(file));
    config.users[0].user.as = "nobody";
    const { status, checks } = await doctor(["--kubeconfig", it.stack.workspace.folder.write("nobody", yaml(config))]);
    expect(status).toBe(2);
    for (const name of ["agent", "webhook", "kernels"])
      expect(checks[name]).toMatchObject(saying("unknown", "forbidden"));
  });

  test("a synchronizer that failed is a fault, with its reason", async () => {
    await it.sync("absent", ["absent.yaml"]);
    await expect.poll(unwell).toEqual(inBoth("sync", "fault"));
    expect((await both()).checks.sync.details).toEqual([expect.stringContaining("absent: absent.yaml: ")]);
    await it.api.delete(resources.synchronizers, "absent");
  });

  test("a workload that an outage would leave without pods is a warning", async () => {
    const workload = controllerFor(
      "DaemonSet",
      pod({ container: { env: [{ name: "PASSWORD", value: "hunter2hunter2" }] } }),
    );
    it.upload("agent.yaml", yaml(allowlist({ entry: { env: [{ name: "PASSWORD" }] } })));
    await it.sync("agent", ["agent.yaml"]);
    await it.ready("agent");
    await it.api.apply(resourceOf(workload), workload);
    await expect.poll(unwell).toEqual(inBoth("outage-coverage", "warning"));
    expect((await both()).stdout).not.toContain("hunter2");
    await it.api.delete(resourceOf(workload), workload.metadata.name);
    await expect.poll(unwell).toEqual({});
  });

  test("a kernel that is too old is a fault only on a node whose agent loads programs", async () => {
    const node = await it.api.put(resources.nodes, {
      metadata: { name: "old" },
      status: { nodeInfo: { kernelVersion: "5.15.0-1-generic", architecture: "amd64" } },
    });
    expect((await both()).checks.kernels.result).toBe("skipped");
    const labels = { "app.kubernetes.io/name": "hallpass", "app.kubernetes.io/component": "node-agent" };
    const container = { securityContext: { capabilities: { add: ["BPF"] } } };
    const agent = pod({ metadata: { namespace: "hallpass", labels }, nodeName: "old", container });
    await it.addNamespace("hallpass");
    await it.api.apply(resourceOf(agent), agent);
    expect((await both()).checks.kernels).toMatchObject({
      result: "fault",
      details: ["old: Linux 5.15.0-1-generic on amd64"],
    });
    await it.api.delete(resources.nodes, node.metadata.name);
  });

  test("whoever keeps editing the webhooks is named", async () => {
    const edit = ["patch", "validatingwebhookconfiguration", canaryName, "--field-manager=meddler", "--type=json"];
    const patch = JSON.stringify([{ op: "replace", path: "/webhooks/0/timeoutSeconds", value: 29 }]);
    await expect
      .poll(() => it.kubectl([...edit, "-p", patch]).then(unwell))
      .toEqual(inBoth("webhook-editors", "fault"));
    expect((await both()).checks["webhook-editors"].message).toBe("meddler keeps editing the webhooks.");
  });

  test("a webhook behind a firewall is a fault, while its agent runs", async () => {
    const { url } = it.stack.cluster.admission;
    await it.restartAgent({ admission: { url: `https://${loopback}:${await silentPort()}/validate` } });
    await expect.poll(unwell, { timeout: 120_000 }).toEqual(inBoth("webhook", "fault"));
    const { checks } = await both();
    for (const name of ["webhook", "cluster local webhook"]) expect(checks[name].remedy).toContain("A firewall");
    await it.restartAgent({ admission: { url } });
    await expect.poll(unwell).toEqual({});
  });

  test("an agent whose clock is ahead is a fault", async () => {
    const launch = hallpassLaunch("agent", "cluster", "--config", it.stack.workspace.folder.path("agent.yaml"));
    await it.processes.stop("clusterAgent");
    it.processes.start("clusterAgent", { ...launch, env: skewedBy(150_000) });
    await expect.poll(unwell).toEqual(inBoth("clocks", "fault"));
    expect((await both()).checks.clocks.message).toBe(
      "The clock of the replica local is 2 min ahead of that of the API server.",
    );
    await it.processes.stop("clusterAgent");
    it.processes.start("clusterAgent", launch);
  });

  test("an agent that was killed is a fault once its Lease has run out, and so is the certificate that it did not renew", async () => {
    await it.processes.stop("clusterAgent");
    await it.api.delete({ ...resources.secrets, namespace: "hallpass" }, "hallpass-serving");
    await it.restartAgent({ admission: { certificateLifetime: "10s" } });
    const direct = () => doctor(["--kubeconfig", it.stack.description.kubeconfig]);
    await expect.poll(async () => (await direct()).checks.webhook.result).toBe("ok");
    await it.processes.stop("clusterAgent", "SIGKILL");
    await expect
      .poll(async () => (await direct()).checks)
      .toMatchObject({
        agent: saying("fault", "has renewed its Lease for"),
        sync: saying("fault", "No replica syncs"),
        certificates: saying("fault", "The webhook's authority expired"),
      });
  });
});

describeWith([...clusterPrograms, "root", "cgroups", "go", "clang-14", "libbpf.so.1"], "doctor on a node", () => {
  test("a policy that needs what the node cannot hook is a fault", async () => {
    const it = await startTracedNode();
    onTestFinished(() => it.stop());
    const kernels = async () => (await doctor(["--dir", it.dir, "--cluster", "local"])).checks["cluster local kernels"];
    await expect
      .poll(kernels)
      .toMatchObject({ result: "ok", details: [expect.stringMatching(/\(traced\): without .*lsm/)] });

    const spec = { lsmhooks: [{ hook: "file_open", args: [{ index: 0, type: "file" }] }] };
    it.upload("policy.yaml", yaml(policy("opens", spec)));
    await expect.poll(kernels).toMatchObject({
      ...saying("fault", "1 node (traced) cannot run every policy"),
      details: [expect.stringMatching(/opens: .*lsm/i)],
    });
  });
});
