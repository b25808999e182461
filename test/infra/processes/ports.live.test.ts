import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { freePort, isListening, loopback, reservePort } from "../../../infra/processes/ports.ts";
import { runToEnd } from "../../../infra/processes/run.ts";
import { outputOf } from "../../support/command.ts";

async function listenAt(port) {
  const server = createServer((socket) => socket.destroy());
  onTestFinished(() => void server.close());
  await once(server.listen(port, loopback), "listening");
  return server.address().port;
}

test("a port that was handed out is refused to this process and to another, and its server can have it", async () => {
  const port = await freePort();
  const module = new URL("../../../infra/processes/ports.ts", import.meta.url);
  const script = `import("${module}").then((it) => it.reservePort(${port})).then(String).then(console.log)`;
  expect([
    await reservePort(port),
    await outputOf(runToEnd(process.execPath, ["--import", "tsx", "-e", script])),
  ]).toEqual([false, "false\n"]);
  expect(await isListening(await listenAt(port))).toBe(true);
});

test("a port that a server listens on is refused", async () => {
  expect(await reservePort(await listenAt(0))).toBe(false);
});
