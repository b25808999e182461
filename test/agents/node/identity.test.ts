import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { connect } from "node:net";
import { afterAll, expect, test, vi } from "vitest";
import { kubeletCredential } from "../../../agents/node/identity/kubelet.ts";
import { wrapperServer } from "../../../agents/node/wrapper/server.ts";
import { readNodeConfig } from "../../../cli/config/node-config.ts";
import { silentLog } from "../../../clients/logs/silent.ts";
import { FakeClock } from "../../support/fake-clock.ts";
import { yaml } from "../../support/objects.ts";
import { Scratch } from "../../support/scratch.ts";

const scratch = new Scratch();
afterAll(() => scratch.remove());

function credentialOf(user: object) {
  const users = [
    { name: "other", user: { token: "wrong" } },
    { name: "u", user },
  ];
  return kubeletCredential(
    scratch.write(
      "kubeconfig",
      yaml({ "current-context": "c", contexts: [{ name: "c", context: { user: "u" } }], users }),
    ),
  );
}

test("the kubelet's credential is its current user's, and no plugin is run", () => {
  scratch.write("token", "from-file\n");
  expect([credentialOf({ token: "t" }), credentialOf({ token: "t", tokenFile: "token" })]).toEqual([
    { token: "t" },
    { token: "from-file" },
  ]);
  expect(() => credentialOf({ exec: { command: "plugin" } })).toThrow(
    "kubeconfig is not a kubeconfig whose current user has a certificate or a token",
  );
});

test("the example's configuration is valid, and one with no identity or no way to enrol is not", async () => {
  const { gateway, certificate } = await readNodeConfig("examples/host-service/node.yaml");
  const read = (more) => readNodeConfig(scratch.write("node.yaml", JSON.stringify({ version: 1, gateway, ...more })));
  const { apiServer } = certificate;
  await expect(read({})).rejects.toThrow(/token.*Add it, or certificate/s);
  await expect(read({ certificate: { apiServer, machine: "m" } })).rejects.toThrow(
    "Give bootstrapToken, kubelet or both",
  );
  await expect(read({ certificate: { apiServer, kubelet: "k" } })).rejects.toThrow(
    "Give either machine or machineFile",
  );
});

test("an agent that stops leaves the wrapper's socket to the other, whichever came first", async () => {
  const [path, terms] = [scratch.path("agent.sock"), [new AbortController(), new AbortController()]];
  const clock = new FakeClock();
  const serve = ({ signal }) => wrapperServer({ path, clock, log: silentLog, signal });
  const old = serve(terms[0]);
  await expect.poll(() => existsSync(path)).toBe(true);
  const [{ ino }, successor] = [statSync(path), serve(terms[1])];
  await expect.poll(() => statSync(path).ino).not.toBe(ino);
  terms[0].abort();
  await old;
  expect(statSync(path).isSocket()).toBe(true);

  const brief = new AbortController();
  const [before, third] = [statSync(path).ino, serve(brief)];
  await expect.poll(() => statSync(path).ino).not.toBe(before);
  brief.abort();
  await third;
  await vi.waitFor(async () => {
    await clock.advance(1000);
    const socket = connect(path);
    await once(socket, "connect");
    socket.destroy();
  }, 10_000);
  terms[1].abort();
  await successor;
});
