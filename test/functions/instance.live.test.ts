import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { silentLog } from "../../clients/logs/silent.ts";
import { Connection } from "../../clients/nats/connection.ts";
import { Unpacker } from "../../functions/hosts/aws/deployment.ts";
import { Instance } from "../../functions/hosts/aws/instance.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { ensureKeys } from "../../infra/local/services/pipeline.ts";
import { keyFiles } from "../../infra/operator/layout.ts";
import { pipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { describeWith } from "../support/needs.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["nats-server"], "a Lambda instance", () => {
  const workspace = testWorkspace();
  afterAll(() => workspace.close());

  test("rides out an outage of Secrets Manager, though a slow NATS costs it its connection", async () => {
    const { url, pipelineCredentials } = await startNats(workspace);
    ensureKeys(workspace.folder);
    const config = pipelineConfig.parse({
      version: 1,
      nats: { url, credentials: pipelineCredentials },
      keys: Object.fromEntries(Object.entries(keyFiles).map(([name, file]) => [name, workspace.folder.path(file)])),
      sources: [{ name: "main", url: "s3://main/team", default: true }],
    });
    vi.stubEnv("TMPDIR", workspace.folder.root);
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers().unstubAllEnvs().restoreAllMocks());
    vi.spyOn(Unpacker.prototype, "unpack")
      .mockRejectedValue(new Error("Secrets Manager is down"))
      .mockResolvedValueOnce({ config, fingerprint: "first" });
    vi.spyOn(Connection.prototype, "isAnswering").mockResolvedValue(false);
    const open = vi.spyOn(Connection, "open");
    workspace.defer(() => open.mock.settledResults.at(-1)?.value.nats.close());
    const instance = new Instance({ version: 1, config, files: {}, secrets: [] }, [], silentLog);
    const readAfter = (ms) => vi.setSystemTime(Date.now() + ms) && instance.run(({ state }) => state.get("key"));

    for (const ms of [0, 1000, 120_000]) expect(await readAfter(ms)).toEqual({ revision: 0 });
    expect(open.mock.settledResults.map(({ value }) => value.nats.isClosed())).toEqual([true, true, false]);
    await expect(readAfter(900_000)).rejects.toThrow("Secrets Manager is down");
  });
});
