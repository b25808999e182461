import { once } from "node:events";
import { connect, createServer } from "node:net";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { silentLog } from "../../clients/logs/silent.ts";
import { Connection } from "../../clients/nats/connection.ts";
import { createUserSeed } from "../../clients/nats/credentials.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { freePort, loopback } from "../../infra/processes/ports.ts";
import { describeWith } from "../support/needs.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["nats-server"], "a connection that does not wait for a server", () => {
  const workspace = testWorkspace();
  let nats;
  beforeAll(async () => {
    nats = await startNats(workspace);
  });
  afterAll(() => workspace.close());

  async function open(settings, options = {}) {
    const connection = await Connection.open(
      { credentials: nats.pipelineCredentials, ...settings },
      { name: "test", log: silentLog, ...options },
    );
    onTestFinished(() => connection.close());
    return connection;
  }

  /** Leads to NATS, except for the callers that `intercept` takes. It is given each one's socket and number. */
  async function proxy(intercept) {
    const sockets = [];
    const server = createServer((socket) => {
      socket.on("error", () => undefined);
      if (intercept(socket, sockets.push(socket))) return;
      const upstream = connect(Number(new URL(nats.url).port), loopback).on("error", () => socket.destroy());
      socket
        .on("close", () => upstream.destroy())
        .pipe(upstream)
        .pipe(socket);
    }).listen(0, loopback);
    await once(server, "listening");
    onTestFinished(() => {
      for (const socket of sockets) socket.destroy();
      server.close();
    });
    return { url: `nats://${loopback}:${server.address().port}`, sockets };
  }

  /** Time then passes for `open` only as the test moves it. */
  function stopClock() {
    vi.useFakeTimers({ toFake: ["performance"] });
    onTestFinished(() => void vi.useRealTimers());
  }

  const hangUpAfter = (ms, socket) => vi.advanceTimersByTime(ms) && socket.destroy();

  test("tries a silent server again", async () => {
    const { url } = await proxy((_, count) => count <= 2);
    expect((await open({ url }, { timeoutMs: 300, deadlineMs: 150_000 })).isUp).toBe(true);
  });

  test("tries again when the server has hung up on a stalled client", async () => {
    stopClock();
    const { url } = await proxy((socket, count) => count === 1 && hangUpAfter(2000, socket));
    expect((await open({ url }, { timeoutMs: 60_000 })).isUp).toBe(true);
  });

  test("gives up at the deadline", async () => {
    stopClock();
    const { url, sockets } = await proxy((socket) => hangUpAfter(12_000, socket));
    await expect(open({ url }, { timeoutMs: 60_000 })).rejects.toThrow("Cannot connect to NATS at 127.0.0.1:");
    expect(sockets).toHaveLength(3);
  });

  test("takes a definite answer at once", async () => {
    stopClock();
    const warn = vi.fn();
    const options = { log: { ...silentLog, warn }, timeoutMs: 60_000 };
    const slow = await proxy(() => void vi.advanceTimersByTime(3000));
    const stranger = workspace.folder.write("stranger.nk", createUserSeed());

    await expect(open({ url: `nats://${loopback}:${await freePort()}` }, options)).rejects.toThrow(
      "CONNECTION_REFUSED. Check that it runs",
    );
    await expect(open({ url: slow.url, credentials: stranger }, options)).rejects.toThrow("Authorization Violation");
    await expect(open({ url: nats.url.replace("nats:", "tls:") }, options)).rejects.toThrow("Cannot connect to NATS");
    expect(warn).not.toHaveBeenCalled();
  });
});
