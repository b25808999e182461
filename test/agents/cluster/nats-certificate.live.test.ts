import { expect, onTestFinished, test } from "vitest";
import { natsConnection } from "../../../agents/cluster/runtime/nats.ts";
import { silentLog } from "../../../clients/logs/silent.ts";
import { Metrics } from "../../../clients/metrics/metrics.ts";
import { Connection } from "../../../clients/nats/connection.ts";
import { createAuthority, issueCertificate } from "../../../clients/tls/certificates.ts";
import { freePort, isListening, loopback } from "../../../infra/processes/ports.ts";
import { findProgram } from "../../../infra/programs/programs.ts";
import { unitMs } from "../../../schemas/time.ts";
import { FakeClock } from "../../support/fake-clock.ts";
import { describeWith } from "../../support/needs.ts";
import { testWorkspace } from "../../support/workspace.ts";

describeWith(["nats-server"], "the metric of NATS's certificate", () => {
  test("follows a reload that keeps the connection, and a restart", async () => {
    const [workspace, port, authority] = [
      testWorkspace(),
      await freePort(),
      await createAuthority("ca", 999 * unitMs.d),
    ];
    onTestFinished(() => workspace.close());
    const { folder, processes, signal } = workspace;
    async function issue(days: number) {
      const { certificate, key } = await issueCertificate(authority, [loopback], days * unitMs.d);
      return `tls: { cert_file: "${folder.write("tls.crt", certificate)}", key_file: "${folder.write("tls.key", key)}" }`;
    }
    const config = folder.write("server.conf", `listen: "${loopback}:${port}"\n${await issue(10)}\n`);
    processes.start("nats", { command: await findProgram("nats-server", workspace), args: ["--config", config] });
    await processes.waitUntil("nats", () => isListening(port));
    const settings = { url: `tls://${loopback}:${port}`, ca: folder.write("ca.crt", authority.certificate) };
    const connection = await Connection.open(settings, { name: "test", log: silentLog });
    workspace.defer(() => connection.close());

    const [clock, metrics] = [new FakeClock(Date.now()), new Metrics()];
    void natsConnection({ nats: Promise.resolve(connection), probes: { metrics }, clock, log: silentLog, signal });
    const sample = new RegExp(`^hallpass_nats_certificate_expiry_seconds{server="${loopback}:${port}"} (.*)`, "m");
    const daysLeft = (stepMs: number) => async () => {
      await clock.advance(stepMs);
      return Math.round(Number(sample.exec((await metrics.scrape()).text)?.[1]) / 86_400);
    };
    await expect.poll(daysLeft(0)).toBe(10);

    const id = connection.nats.info.client_id;
    await issue(700);
    process.kill(processes.pids.nats, "SIGHUP");
    await expect.poll(daysLeft(10 * unitMs.m)).toBe(700);
    expect(connection.nats.info.client_id).toBe(id);

    await issue(20);
    await processes.stop("nats");
    processes.start("nats");
    await expect.poll(daysLeft(0)).toBe(20);
  });
});
