import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:tls";
import pMap from "p-map";
import { afterAll, beforeAll, expect, test } from "vitest";
import { webhookConfiguration } from "../../agents/cluster/install/webhooks.ts";
import { certificateSecret } from "../../agents/cluster/serving/own.ts";
import { leasesIn } from "../../agents/cluster/state/replica-lease.ts";
import { systemClock } from "../../clients/control/clock.ts";
import { Reflector } from "../../clients/kubernetes/reflector.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { silentLog } from "../../clients/logs/silent.ts";

import { createAuthority, issueCertificate } from "../../clients/tls/certificates.ts";
import { isReady } from "../../infra/local/services/cluster-agent.ts";
import { loopback } from "../../infra/processes/ports.ts";
import { leaderLeases } from "../../schemas/records/cluster-state.ts";
import { unitMs } from "../../schemas/time.ts";
import { listAll, startCluster } from "../support/cluster.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, pod, yaml } from "../support/objects.ts";

describeWith(clusterPrograms, "running for years", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  const admits = async (image) => (await it.denial(pod({ container: { image } }))) === undefined;
  const registered = () => it.api.get(resources.webhooks, "hallpass");
  const trusted = async () => atob((await registered()).webhooks[0].clientConfig.caBundle);
  const ownPort = () => Number(new URL(it.stack.description.admissionUrl).port);

  async function install(name) {
    it.upload(`${name}.yaml`, yaml(allowlist({ name, entry: { image: name } })));
    await it.sync(name, [`${name}.yaml`]);
    await it.ready(name);
  }

  /** The serial number that a new connection gets, if it trusts `ca`. */
  async function served(port, ca) {
    const socket = connect({ host: loopback, port, ca });
    await once(socket, "secureConnect");
    const { serialNumber } = socket.getPeerCertificate();
    socket.destroy();
    return serialNumber;
  }

  beforeAll(async () => {
    it = await startCluster({ admission: { certificateLifetime: "24s" } });
    await it.addNamespace("tools");
    await install("first");
  });
  afterAll(() => it?.stop());

  test("two replicas rotate their certificate twice, and lose its Secret, without a failed request", async () => {
    const second = await it.startReplica("second", "admission");
    const serials = new Set();
    for (let round = 0; serials.size < 3; round++) {
      // An API server may be a moment behind.
      const ca = await trusted();
      await systemClock.sleep(300);
      for (const port of [ownPort(), second.port]) serials.add(await served(port, ca));
      expect([await admits("first"), await admits("other")]).toEqual([true, false]);
      if (round === 3) await it.api.delete({ ...resources.secrets, namespace: "hallpass" }, certificateSecret);
    }
    expect(await it.metric("admission_certificate_expiry")).toBeGreaterThan(Date.now() / 1000);
    await it.processes.stop("second");
  });

  test("mounted files are served, and followed, and half a renewal is not", async () => {
    const { folder } = it.stack.workspace;
    const authority = await createAuthority("test", unitMs.d);
    const [first, next] = [
      await issueCertificate(authority, [loopback], unitMs.d),
      await issueCertificate(authority, [loopback], unitMs.d),
    ];
    const serialOf = ({ certificate }) => new X509Certificate(certificate).serialNumber;
    const admission = {
      certificate: folder.write("tls.crt", first.certificate),
      key: folder.write("tls.key", first.key),
      ca: folder.write("ca.crt", authority.certificate),
    };
    await it.restartAgent({ admission });
    await expect.poll(() => admits("first")).toBe(true);

    folder.write("tls.crt", next.certificate);
    await expect
      .poll(() => readFileSync(it.processes.logOf("clusterAgent"), "utf8"))
      .toContain("the old certificate stays in use");
    expect(await served(ownPort(), await trusted())).toBe(serialOf(first));
    folder.write("tls.key", next.key);
    await expect.poll(async () => served(ownPort(), await trusted())).toBe(serialOf(next));
  });

  test("an edit to the webhooks is undone, and their deletion is not", async () => {
    const before = await registered();
    await it.api.put(resources.webhooks, { ...before, webhooks: [] }, before.metadata.resourceVersion);
    await expect.poll(async () => (await registered()).webhooks).toEqual(before.webhooks);

    await it.api.delete(resources.webhooks, "hallpass");
    await systemClock.sleep(1000);
    expect(await registered()).toBeUndefined();
    await it.api.apply(resources.webhooks, webhookConfiguration("hallpass"));
    await expect.poll(() => admits("other")).toBe(false);
  });

  test("one replica syncs, and another takes over when it stops, dies or freezes", async () => {
    const urls = { clusterAgent: it.stack.description.metricsUrl };
    for (const name of ["b", "c"]) urls[name] = (await it.startReplica(name, "sync", { lease: "4s" })).metricsUrl;
    const leaders = async (...names) =>
      (await pMap(names, async (name) => ((await it.metric("sync_leader", urls[name])) ? name : []))).flat();
    async function expectNoRival() {
      for (let look = 0; look < 15; look++, await systemClock.sleep(100))
        expect(await leaders("clusterAgent", "b", "c")).toEqual(["clusterAgent"]);
    }
    // A replica is ready before it has read the Lease, and a deleted Lease binds only those that have.
    await expectNoRival();
    await it.api.delete(leasesIn("hallpass"), leaderLeases.sync);
    await expectNoRival();

    await it.processes.stop("clusterAgent");
    await expect.poll(() => leaders("b", "c")).toHaveLength(1);
    await it.restartAgent();
    await install("after-a-stop");
    const [frozen, ...others] = await leaders("b", "c", "clusterAgent");
    expect([frozen === "clusterAgent", others]).toEqual([false, []]);

    process.kill(it.processes.pids[frozen], "SIGSTOP");
    await install("during-a-freeze");
    process.kill(it.processes.pids[frozen], "SIGCONT");
    await expect.poll(() => leaders(frozen)).toEqual([]);
    expect(await leaders("clusterAgent", "b", "c")).toHaveLength(1);

    for (const name of ["b", "c"]) await it.processes.stop(name, "SIGKILL");
    await install("after-a-crash");
    expect([
      await it.metric('sync_files{phase="Installed"}'),
      await it.metric("admission_allowlists"),
      await it.metric("nats_connected"),
    ]).toEqual([4, 4, 1]);
  });

  test("a replica that stops gives up its Leases", async () => {
    await it.restartAgent({ admission: { drain: "200ms" }, intervals: { lease: "1m" } });
    const held = async () => (await listAll(it.api, leasesIn("hallpass"))).filter(({ spec }) => spec.holderIdentity);
    await expect.poll(held).toHaveLength(3);
    await it.processes.stop("clusterAgent", "SIGTERM", 30_000);
    expect(await held()).toEqual([]);
  });

  test("a replica that is told to stop is no longer ready, and goes on answering while it drains", async () => {
    await it.restartAgent({ admission: { drain: "10m" } });
    process.kill(it.processes.pids.clusterAgent, "SIGTERM");
    await expect.poll(() => isReady(Number(new URL(it.stack.description.metricsUrl).port))).toBe(false);
    expect([await admits("first"), await admits("other")]).toEqual([true, false]);
    await it.processes.stop("clusterAgent", "SIGKILL");
  });

  test("a watch that the API server says has expired starts again from a listing", async () => {
    const resource = { ...resources.secrets, namespace: "tools" };
    const [stop, statuses] = [new AbortController(), []];
    const api = {
      list: (...args) => it.api.list(...args),
      async *watch(scope, since, signal) {
        try {
          if (statuses.length === 0) await it.api.put(resource, { metadata: { name: "missed" } });
          yield* it.api.watch(scope, statuses.length === 0 ? "1" : since, signal);
        } catch (error) {
          statuses.push(error.status);
          throw error;
        }
      },
    };
    // A new API server's cache does not reach back before its start.
    await it.controlPlane.stop("apiServer", "SIGKILL");
    it.controlPlane.start("apiServer");
    await it.controlPlane.waitUntil("apiServer", () => it.api.call({ path: "/readyz" }));

    const reflector = new Reflector(
      { api, clock: systemClock, log: silentLog, signal: stop.signal },
      { resource },
      () => true,
    );
    await expect.poll(() => [[...reflector.items.keys()], statuses]).toEqual([["missed"], [410]]);
    stop.abort();
  });
});
