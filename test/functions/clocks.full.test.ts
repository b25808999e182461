import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { expect, test } from "vitest";
import { LiveFleet } from "../../cli/ui/live-fleet.ts";
import { issueCertificate } from "../../clients/tls/certificates.ts";
import { hallpassLaunch } from "../../infra/local/workspace/workspace.ts";
import { freePort, isListening, loopback } from "../../infra/processes/ports.ts";
import { findProgram } from "../../infra/programs/programs.ts";
import { fleetStatus } from "../../schemas/output/status.ts";
import { unitMs } from "../../schemas/time.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { initIn, ownWorkspace, pipelineIn, skewedBy } from "../support/doctor.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, yaml } from "../support/objects.ts";

describeWith(["nats-server"], "workers and commands that disagree", () => {
  async function start() {
    const workspace = ownWorkspace();
    const { folder, processes } = workspace;
    const it = await pipelineIn(workspace);
    const run = (args, env = {}) => hallpass([...args, "--dir", folder.root], { env: { ...process.env, ...env } });
    const status = async (env = {}) => fleetStatus.parse((await run(["status", "-o", "json"], env)).json());
    const upload = (name, into = "bucket") => folder.write(`${into}/${name}.yaml`, yaml(allowlist({ name })));
    const paths = async () => (await status()).files.map(({ path }) => path);
    upload("first");
    await expect.poll(paths).toEqual(["first.yaml"]);
    return { ...it, folder, processes, run, status, upload, paths };
  }

  test("a worker that runs once with its clock a day ahead dates nothing by it, and status names it", async () => {
    const it = await start();
    await it.restartWorker(skewedBy(unitMs.d));
    it.upload("meanwhile");
    await expect.poll(it.paths).toContain("meanwhile.yaml");
    await it.restartWorker();
    it.upload("after");
    await expect.poll(it.paths).toContain("after.yaml");

    const { files, clocks, pipelineProblem } = await it.status();
    expect(Math.max(...files.map(({ generation }) => generation))).toBeLessThan(Date.now() + unitMs.m);
    expect([pipelineProblem, clocks]).toMatchObject([
      null,
      [{ of: "worker", name: hostname(), aheadMs: expect.closeTo(unitMs.d, -4) }],
    ]);
    expect(await outputOf(it.run(["status"]))).toMatch(/^The clock of the worker on .* 2[34] h ahead of that of NATS/m);
  });

  test("a command whose clock is a day ahead sees a running worker, and names its own clock", async () => {
    const it = await start();
    expect(await it.status(skewedBy(unitMs.d))).toMatchObject({
      pipelineProblem: null,
      archiveProblem: null,
      clocks: [{ of: "command" }],
    });
  });

  test("a revocation from a machine that is a day ahead is dated by NATS", async () => {
    const it = await start();
    await it.run(["revoke", "first", "--reason", "test"], skewedBy(unitMs.d));
    const [{ at }] = (await it.status()).revocations;
    expect(Date.parse(at)).toBeLessThan(Date.now() + unitMs.m);
  });

  test("of two workers with different folders the later prevails, though its clock is a day behind", async () => {
    const it = await start();
    const settings = readFileSync(it.folder.path("hallpass.yaml"), "utf8");
    const file = it.folder.write("moved.yaml", settings.replace("folder: bucket", "folder: moved"));
    mkdirSync(it.folder.path("moved"));
    it.upload("second", "moved");
    it.processes.start("newer", { ...hallpassLaunch("worker", "--config", file), env: skewedBy(-unitMs.d) });
    const standbys = () => readFileSync(it.processes.logOf("worker"), "utf8").split("stands by").length - 1;
    await expect.poll(standbys).toBe(1);
    await expect.poll(it.paths).toEqual(["second.yaml"]);
    const [{ generation }] = (await it.status()).files;

    await it.restartWorker();
    await expect.poll(standbys).toBe(2);
    it.upload("third", "moved");
    await expect.poll(it.paths).toEqual(["second.yaml", "third.yaml"]);
    expect((await it.status()).files[0].generation).toBe(generation);
  });

  test("status and the page say when NATS's certificate nears its end, until it is renewed", async () => {
    const [workspace, port] = [ownWorkspace(), await freePort()];
    const { processes, signal } = workspace;
    const path = await initIn(workspace, `tls://${loopback}:${port}`);
    const [certificate, key] = ["crt", "key"].map((it) => readFileSync(path(`nats/ca.${it}`), "utf8"));
    const issued = await issueCertificate({ certificate, key }, [loopback], 10 * unitMs.m);
    writeFileSync(path("nats/server.crt"), issued.certificate);
    writeFileSync(path("nats/server.key"), issued.key);
    const command = await findProgram("nats-server", workspace);
    processes.start("nats", { command, args: ["--config", "nats/server.conf", "--addr", loopback], cwd: path("") });
    await processes.waitUntil("nats", () => isListening(port), signal);
    const config = ["--config", path("hallpass.yaml")];
    processes.start("worker", hallpassLaunch("worker", ...config));
    const certificates = async () => (await hallpass(["status", ...config, "-o", "json"])).json().certificates;

    const line = /^The certificate of NATS at .* expires in \d+ min, .* Run hallpass keys renew-tls/m;
    await expect.poll(certificates).toMatchObject([{ message: expect.stringMatching(line) }]);
    expect(await outputOf(hallpass(["status", ...config]))).toMatch(line);
    const page = new LiveFleet();
    const following = page.run(path("hallpass.yaml"), signal);
    workspace.defer(() => following);
    await expect.poll(() => page.overview.problems.join("\n")).toMatch(line);

    await outputOf(hallpass(["keys", "renew-tls", ...config]));
    await processes.stop("nats");
    processes.start("nats");
    await expect.poll(certificates).toEqual([]);
  });
});
