import { readFileSync } from "node:fs";
import pMap from "p-map";
import { afterAll, expect, test } from "vitest";
import { freePort, loopback } from "../../infra/processes/ports.ts";
import { commandFile } from "../../infra/programs/package-root.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { hallpass } from "../support/command.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, yaml } from "../support/objects.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["nats-server-newest"], "NATS on three servers, set up as the manual says", () => {
  const workspace = testWorkspace();
  afterAll(() => workspace.close());

  test("carries the pipeline, with one of them gone", async () => {
    const { folder, processes } = workspace;
    const servers = await pMap(
      [1, 2, 3],
      async (at) => ({ name: `n${at}`, port: await freePort(), route: await freePort() }),
      { concurrency: 1 },
    );
    const run = (...args) => hallpass(args, { cwd: folder.path("fleet") });
    await hallpass([
      "init",
      "--dir",
      folder.path("fleet"),
      "--nats-url",
      servers.map(({ port }) => `tls://${loopback}:${port}`).join(),
    ]);
    const read = (name) => readFileSync(folder.path(`fleet/${name}`), "utf8");
    folder.write("fleet/hallpass.yaml", read("hallpass.yaml").replace("#~ replicas", "replicas"));

    const [, block] = /```text\n(server_name.*?)```/s.exec(readFileSync("docs/aws.md", "utf8"));
    const routed = block.replace(/n(\d)\.example\.com:6222/g, (_, at) => `${loopback}:${servers[at - 1].route}`);
    for (const { name, port, route } of servers) {
      const own = read("nats/server.conf")
        .replace(`:${servers[0].port}`, `:${port}`)
        .replace("nats/data", `nats/${name}`);
      const config = folder.write(
        `fleet/nats/${name}.conf`,
        own + routed.replace("n1", name).replace("0.0.0.0:6222", `${loopback}:${route}`),
      );
      processes.start(name, {
        command: installedProgram("nats-server-newest"),
        args: ["--config", config],
        cwd: folder.path("fleet/nats"),
      });
    }
    processes.start("worker", { command: process.execPath, args: [commandFile, "worker"], cwd: folder.path("fleet") });

    async function publishes(name) {
      folder.write(`fleet/bucket/${name}.yaml`, yaml(allowlist({ name })));
      await expect
        .poll(async () => (await run("status")).stdout, { timeout: 100_000, interval: 500 })
        .toMatch(new RegExp(`${name}.yaml +verified`));
    }
    await publishes("first");
    await processes.stop("n1");
    await publishes("second");
  });
});
