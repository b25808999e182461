import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, copyFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../clients/control/clock.ts";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { silentLog } from "../../clients/logs/silent.ts";
import { Connection } from "../../clients/nats/connection.ts";
import { enableWebhooks, installResources } from "../../infra/local/kubernetes/installation.ts";
import { isReady } from "../../infra/local/services/cluster-agent.ts";
import { freePort, isListening, loopback } from "../../infra/processes/ports.ts";
import { runToEnd } from "../../infra/processes/run.ts";
import { commandFile, packageRoot } from "../../infra/programs/package-root.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { agentUser, clusterAgentConfig } from "../../schemas/config/agent-config.ts";
import { messageOf } from "../../schemas/errors.ts";
import { inboxPrefix } from "../../schemas/nats/subjects.ts";
import { addNamespaceTo, denialIn, resourceOf } from "../support/cluster.ts";
import { hallpass } from "../support/command.ts";
import { controlPlaneFor } from "../support/control-plane.ts";
import { startMinio } from "../support/minio.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, digest, documentsIn, pod, yaml } from "../support/objects.ts";
import { imageTools, registryPrograms, startRegistry } from "../support/registry.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(
  [...clusterPrograms, "minio", "helm", ...registryPrograms],
  "a fleet that init and cluster add set up",
  () => {
    const workspace = testWorkspace();
    const { folder, processes } = workspace;
    const tools = imageTools(workspace);
    const digests = {};
    let api;
    let bucket;
    let registry;
    let natsUrl;
    let security;
    let endpoint;

    const run = (...args) => hallpass(args, { cwd: folder.path("fleet") });
    const status = async () => (await run("status", "-o", "json")).json();
    const events = async (...filters) =>
      (await run("events", "--since", "1h", "-o", "json", ...filters)).stdout
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line));
    const startHallpass = (name, ...args) =>
      processes.start(name, { command: process.execPath, args: [commandFile, ...args], cwd: folder.path("fleet") });
    /** NATS gives a new account its imports only at the second reload. */
    async function reloadNats() {
      const reloads = () => readFileSync(processes.logOf("nats"), "utf8").split("Reloaded server configuration").length;
      for (const _ of [1, 2]) {
        const before = reloads();
        process.kill(processes.pids.nats, "SIGHUP");
        await processes.waitUntil("nats", async () => reloads() > before);
      }
    }
    const editConfig = (change) =>
      folder.write(
        "fleet/hallpass.yaml",
        yaml(change(documentsIn(readFileSync(folder.path("fleet/hallpass.yaml")))[0])),
      );
    const connectAsCluster = (name, seed = `fleet/clusters/${name}/nats.nk`) =>
      Connection.open(
        { url: natsUrl, credentials: folder.path(seed), ca: folder.path("fleet/nats/ca.crt") },
        { name, inboxPrefix: inboxPrefix(name), log: silentLog },
      );

    const file = (...listed) =>
      yaml(
        allowlist({
          entry: { image: `${registry.host}/vendor/agent` },
          containerImageDigests: [{ containerName: "main", imageDigests: listed }],
        }),
      );
    async function upload(path, text) {
      const local = folder.write(`work/${path}`, text);
      const signature = await security.signFile(local);
      await bucket.put(path, text);
      await bucket.put(`${path}.sigstore.json`, signature);
      return local;
    }
    const mirrored = (digest, metadata = {}) =>
      pod({
        metadata: { name: "probe", ...metadata },
        container: { image: `${registry.host}/mirror/agent@${digest}` },
      });
    const admits = async (object) => (await denialIn(api, object)) === undefined;

    async function startAgent() {
      const kubeconfig = await controlPlaneFor(workspace);
      api = new KubeApi({ kubeconfig });
      workspace.defer(() => api.close());
      const [port, metricsPort] = [await freePort(), await freePort()];
      const [written] = documentsIn(readFileSync(folder.path("fleet/clusters/prod/agent.yaml")));
      const config = clusterAgentConfig.parse(written);
      const here = {
        admission: { host: loopback, port, url: `https://${loopback}:${port}`, drain: 0 },
        metrics: { host: loopback, port: metricsPort },
        kubernetes: { kubeconfig, as: agentUser(config) },
      };
      folder.write("fleet/clusters/prod/agent.yaml", yaml({ ...written, ...here }));
      await installResources(api, config, "test");
      startHallpass("agent", "agent", "cluster", "--config", "clusters/prod/agent.yaml");
      await processes.waitUntil("agent", () => isReady(metricsPort));
      await enableWebhooks(api, config, workspace.signal);
      for (const name of ["tools", "elsewhere"]) await addNamespaceTo(api, name);
    }

    beforeAll(async () => {
      const [minio, port] = [await startMinio(workspace), await freePort()];
      [bucket, registry, natsUrl] = [
        await minio.createBucket("allowlists"),
        await startRegistry(workspace),
        `tls://${loopback}:${port}`,
      ];
      endpoint = minio.endpoint;
      const vendor = await tools.key("vendor");
      security = await tools.key("security");
      for (const name of ["first", "second", "other"]) {
        digests[name] = await tools.push(`${registry.host}/vendor/agent:${name}`);
        await vendor.sign(`${registry.host}/vendor/agent@${digests[name]}`);
        await tools.crane("copy", `${registry.host}/vendor/agent:${name}`, `${registry.host}/mirror/agent:${name}`);
      }

      await hallpass([
        "init",
        "--dir",
        folder.path("fleet"),
        "--nats-url",
        natsUrl,
        "--source",
        "s3://allowlists",
        "--endpoint",
        minio.endpoint,
      ]);
      editConfig((config) => ({
        ...config,
        sources: [{ ...config.sources[0], signedBy: [security.file], admitImagesBy: "signature" }],
        registries: [{ host: registry.host, signedBy: [{ repository: "vendor/*", keys: [vendor.file] }] }],
        groups: [
          { name: "production", alwaysInstall: ["cni/*"], bindings: [{ path: "cni/*", namespaces: ["tools"] }] },
        ],
        reconcileEvery: "1s",
        retryDelays: ["100ms"],
      }));
      processes.start("nats", {
        command: installedProgram("nats-server"),
        args: ["--config", folder.path("fleet/nats/server.conf")],
      });
      await processes.waitUntil("nats", () => isListening(port));
      startHallpass("worker", "worker");

      await run("cluster", "add", "prod", "--group", "production");
      await reloadNats();
      await startAgent();
      await processes.waitUntil("agent", async () => (await status()).clusters[0].state === "reporting");
    });
    afterAll(() => workspace.close());

    test("once status --wait returns, a mirrored image is admitted by its digest, and no other", async () => {
      const waited = await run("status", "--wait", await upload("cni/agent.yaml", file(digests.first)));
      expect(waited).toMatchObject({
        status: 0,
        stdout: expect.stringMatching(/cni\/agent.yaml +verified, signed +\d+ +1\/1 +signed digest \(1\)/),
      });

      const byName = pod({ container: { image: `${registry.host}/vendor/agent:first` } });
      const pods = [
        mirrored(digests.first),
        mirrored(digests.other),
        byName,
        mirrored(digests.first, { namespace: "elsewhere" }),
      ];
      expect(await Promise.all(pods.map(admits))).toEqual([true, false, false, false]);
    });

    test("it waits for the newest version of a path, and reports a refusal or a time-out", async () => {
      await upload("cni/agent.yaml", file(digests.first, digests.second));
      expect((await run("status", "--wait", "s3://allowlists/cni/agent.yaml")).status).toBe(0);
      expect(await admits(mirrored(digests.second))).toBe(true);

      // A refusal that is older than the command gets some seconds to be overturned, so the command starts first.
      const bad = folder.write("bad.yaml", file(digest("a")));
      const [signature, args] = [await security.signFile(bad), ["status", "--wait", bad, "-o", "json"]];
      const waiting = spawn(process.execPath, [commandFile, ...args], { cwd: folder.path("fleet") });
      const ended = Promise.all([once(waiting, "exit"), json(waiting.stdout)]);
      await once(waiting.stderr, "data");
      await bucket.put("cni/bad.yaml.sigstore.json", signature);
      await bucket.put("cni/bad.yaml", readFileSync(bad));
      const refusal = { outcome: "refused", reasons: [expect.stringContaining("is not in its registry")] };
      expect(await ended).toMatchObject([[1, null], refusal]);
      expect((await run(...args, "--timeout", "1ms")).json()).toMatchObject(refusal);
      const never = await run("status", "--wait", folder.write("never.yaml", "a: 1"), "--timeout", "1s");
      expect(never).toMatchObject({ status: 1, stdout: expect.stringContaining("has not seen this version") });
      expect((await run("status", "--wait", "cni/typo.yaml")).status).toBe(2);
    });

    test("the example CI job checks a chart, signs its allowlist, uploads it and waits, and stops at a mismatch", async () => {
      // The AWS CLI is a stand-in, and cosign is given the flags that keep it offline.
      const offline = `--signing-config ${folder.path("signing-config.json")} --trusted-root ${folder.path("trusted-root.json")}`;
      const programs = {
        hallpass: `"${process.execPath}" "${commandFile}" "$@"`,
        helm: `"${installedProgram("helm")}" "$@"`,
        cosign: `"${installedProgram("cosign")}" "$@" ${offline}`,
        aws: `"${process.execPath}" "${import.meta.dirname}/../support/s3-copy.js" ${endpoint} "$3" "$4"`,
      };
      for (const [name, command] of Object.entries(programs))
        chmodSync(folder.write(`bin/${name}`, `#!/bin/sh\nexec ${command}\n`), 0o700);
      const env = {
        ...process.env,
        PATH: `${folder.path("bin")}:${process.env.PATH}`,
        HOME: folder.root,
        COSIGN_PASSWORD: "",
        COSIGN_KEY: folder.path("security.key"),
        COSIGN_PUBLIC_KEY: security.file,
      };
      folder.write("chart/Chart.yaml", yaml({ apiVersion: "v2", name: "agent", version: "1.0.0" }));
      const args = [
        folder.path("chart"),
        "tools",
        folder.write("ci/agent.yaml", `# From CI.\n${file(digests.first, digests.second)}`),
        "s3://allowlists/cni/agent.yaml",
      ];
      function job(digest) {
        folder.write("chart/templates/pod.yaml", yaml(mirrored(digest)));
        return runToEnd(join(packageRoot, "examples/ci/publish-allowlist.sh"), args, {
          cwd: folder.path("fleet"),
          env,
        });
      }

      expect([(await job(digests.other)).status, existsSync(folder.path("ci/agent.yaml.sigstore.json"))]).toEqual([
        1,
        false,
      ]);
      expect(await job(digests.second)).toMatchObject({
        status: 0,
        stdout: expect.stringContaining("is everywhere that it should be"),
      });
    });

    test("a new signature is a new version", async () => {
      const local = folder.write("resigned/agent.yaml", readFileSync(folder.path("ci/agent.yaml")));
      await (await tools.key("stranger")).signFile(local);
      expect((await run("status", "--wait", local, "--timeout", "1s")).status).toBe(1);
    });

    test("the same bytes at another path do not pass for a promotion, which fails where a cluster cannot install it", async () => {
      const local = folder.path("ci/agent.yaml");
      expect((await run("status", "--wait", local, "--as", "cni/copy.yaml", "--timeout", "1s")).status).toBe(1);
      const clash = await run(
        "status",
        "--wait",
        await upload("cni/copy.yaml", readFileSync(local)),
        "--as",
        "cni/copy.yaml",
      );
      expect(clash).toMatchObject({ status: 1, stdout: expect.stringContaining("is already installed from") });
      await bucket.delete("cni/copy.yaml");
    });

    test("subscribers hear of it all, and so does the example", async () => {
      const args = [
        "examples/subscriber/denials.js",
        natsUrl,
        folder.path("fleet/nats/observer.nk"),
        folder.path("fleet/nats/ca.crt"),
      ];
      processes.start("example", { command: process.execPath, args });
      const printed = () => readFileSync(processes.logOf("example"), "utf8");
      await expect.poll(printed).toContain("Listening");

      await api.put(resourceOf(mirrored()), mirrored(digests.first, { name: "agent" }));
      await expect(api.put(resourceOf(mirrored()), mirrored(digests.other, { name: "intruder" }))).rejects.toThrow(
        "needs an allowlist",
      );
      await expect.poll(printed).toContain("prod denied Pod/tools/intruder");

      await expect
        .poll(async () => (await events("--namespace", "tools")).map(({ type, subject }) => [type, subject]))
        .toEqual([
          ["io.hallpass.admitted.v1", "Pod/tools/agent"],
          ["io.hallpass.denied.v1", "Pod/tools/intruder"],
        ]);
      await expect
        .poll(async () => new Set((await events()).map(({ type }) => type.split(".")[2])))
        .toEqual(
          new Set(["verified", "refused", "published", "removed", "installed", "holdings", "admitted", "denied"]),
        );
      expect((await run("events", "--since", "1h", "--type", "installed")).stdout).toMatch(
        /Z {2}installed +prod: main\/cni\/agent.yaml, generation \d+\n/,
      );
    });

    test("what an outage made the pipeline give up on can be listed and replayed", async () => {
      await registry.stop();
      const local = await upload("spare/agent.yaml", file(digests.other));
      const letters = async () => (await run("dead-letters", "list", "-o", "json")).json();
      await expect
        .poll(letters)
        .toContainEqual(
          expect.objectContaining({ function: "verify-images", error: expect.stringContaining("cannot reach") }),
        );
      // Only the schedule finds an upload here, so it stops now, and leaves the rest to the replay.
      const starts = () => readFileSync(processes.logOf("worker"), "utf8").match(/the worker has started/g).length;
      const before = starts();
      editConfig((config) => ({ ...config, reconcileEvery: "7d" }));
      await expect.poll(starts).toBe(before + 1);
      expect([(await status()).deadLetters > 0, await admits(mirrored(digests.first))]).toEqual([true, true]);

      await registry.start();
      await expect
        .poll(async () => [(await run("dead-letters", "replay", "--all")).status, (await status()).files.at(-1).state])
        .toEqual([0, "verified"]);
      expect(await run("status", "--wait", local)).toMatchObject({
        status: 1,
        stdout: expect.stringContaining("is in no cluster, since none asks for it"),
      });
    });

    test("the pipeline's key is rotated and retired without one wrong denial", async () => {
      const done = new AbortController();
      const verdicts = new Set();
      const probing = (async () => {
        for (; !done.signal.aborted; await systemClock.sleep(20)) verdicts.add(await admits(mirrored(digests.first)));
      })();
      onTestFinished(() => done.abort());

      await processes.stop("worker");
      await run("keys", "rotate");
      expect(await run("keys", "retire")).toMatchObject({
        status: 1,
        stdout: expect.stringContaining("Nothing is retired"),
      });
      processes.start("worker");
      await expect.poll(async () => (await run("keys", "retire")).stdout).toContain("is trusted now");
      const stored = async () =>
        atob((await api.get({ ...resources.secrets, namespace: "hallpass" }, "hallpass-keys")).data.record);
      await expect.poll(stored).toBe(readFileSync(folder.path("fleet/keys/list.json"), "utf8"));
      expect((await run("status", "--wait", "cni/agent.yaml")).status).toBe(0);

      done.abort();
      await probing;
      expect([...verdicts]).toEqual([true]);
    });

    test("a reload of NATS takes up a new certificate and a new cluster, and shuts out a removed one", async () => {
      await run("cluster", "add", "brief");
      expect((await run("keys", "renew-tls")).status).toBe(0);
      await reloadNats();
      await expect
        .poll(() =>
          connectAsCluster("brief")
            .then((it) => it.close())
            .then(() => true),
        )
        .toBe(true);

      copyFileSync(folder.path("fleet/clusters/brief/nats.nk"), folder.path("stolen.nk"));
      await run("cluster", "remove", "brief");
      await reloadNats();
      await expect
        .poll(() => connectAsCluster("brief", "stolen.nk").then((it) => it.close(), messageOf))
        .toMatch(/Authorization/i);
      editConfig((config) => ({ ...config, reconcileEvery: "1s" }));
      // The worker reconciles as it takes up the change. Only the new schedule can find the second upload.
      for (const listed of [[digests.second], [digests.first]]) {
        await upload("cni/agent.yaml", file(...listed));
        expect((await run("status", "--wait", "cni/agent.yaml", "--timeout", "60s", "--allow-holds")).status).toBe(0);
      }
    });

    test("withdrawing a signing key withdraws the files that it signed", async () => {
      const { file } = await tools.key("successor");
      editConfig((config) => ({ ...config, sources: [{ ...config.sources[0], signedBy: [file] }] }));
      await expect.poll(() => admits(mirrored(digests.first))).toBe(false);
      await expect
        .poll(() => events("--type", "removed"))
        .toContainEqual(
          expect.objectContaining({
            subject: "cni/agent.yaml",
            data: expect.objectContaining({ reason: "untrusted" }),
          }),
        );
    });
  },
);
