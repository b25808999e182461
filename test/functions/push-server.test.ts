import { once } from "node:events";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { servePushes } from "../../functions/hosts/push-server.ts";
import { loopback } from "../../infra/processes/ports.ts";
import { FakeClock } from "../support/fake-clock.ts";

describe.each(["gitWebhook", "gcsPush"])("a port for %s that is in use", (section) => {
  async function start(isReload: boolean) {
    const holder = createServer();
    await once(holder.listen(0, loopback), "listening");
    onTestFinished(() => void holder.close());
    const [{ port }, clock, log] = [holder.address(), new FakeClock(), { warn: vi.fn(), info: vi.fn() }];
    const config = { [section]: { host: loopback, port, keysUrl: `http://${loopback}:${port}/keys` } };
    return { holder, port, clock, log, close: await servePushes([], { config, log }, { isReload, clock }) };
  }

  test("fails a first start", () => expect(start(false)).rejects.toThrow(`Check ${section}`));

  test("is logged once after a reload, and taken when it is free", async () => {
    const { holder, port, clock, log, close } = await start(true);
    onTestFinished(close);
    await clock.advance(60_000);
    expect(log.warn.mock.calls).toEqual([[{ error: expect.stringContaining("EADDRINUSE") }, expect.any(String)]]);
    await once(holder.close(), "close");
    await clock.advance(5000);
    expect((await fetch(`http://${loopback}:${port}/healthz`)).status).toBe(200);
  });

  test("does not hold up the next reload", async () => {
    const { clock, log, close } = await start(true);
    await clock.advance();
    await close();
    expect(log.info).not.toHaveBeenCalled();
  });
});
