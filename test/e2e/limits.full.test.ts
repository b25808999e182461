import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { passReporter } from "../../agents/node/inventory/reporter.ts";
import { isReady } from "../../infra/local/services/cluster-agent.ts";
import { commandFile } from "../../infra/programs/package-root.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { nodeRoutes } from "../../schemas/messages/node-api.ts";
import { goBuild } from "../support/advisories.ts";
import { startCluster } from "../support/cluster.ts";
import { hallpass } from "../support/command.ts";
import { serve } from "../support/http.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { addNode, askGateway } from "../support/nodes.ts";
import { allowlist, pod, yaml } from "../support/objects.ts";

// The numbers are written out, so that a change to a limit shows here.
const [KiB, MiB] = [1024, 1024 * 1024];
const capped = (heapMb: number) => ({
  env: { ...process.env, NODE_OPTIONS: `--max-old-space-size=${heapMb}` },
  signal: AbortSignal.timeout(120_000),
});
const padded = (text: string, bytes: number) => text + " ".repeat(bytes - Buffer.byteLength(text));
const withArgs = (args: string[]) => allowlist({ entry: { args } });
const beside = (other: string) => `${yaml(allowlist())}---\nkind: ConfigMap\n${other}`;

/** Its entry takes this many bytes, as base64. An alias keeps the file itself small. */
function entryOf(bytes: number) {
  const [long, size] = ["a".repeat(200_000), Math.floor((bytes * 3) / 4)];
  const rest = "b".repeat(size - JSON.stringify(withArgs([long, long, ""])).length);
  return yaml(withArgs(["FIRST", "SECOND", rest]))
    .replace("FIRST", `&a ${long}`)
    .replace("SECOND", "*a");
}

/** Made of real objects, which cost far more to read than padding does. */
function manifestOf(bytes: number) {
  const one = `${yaml(pod({ hostPID: false, container: { args: Array(40).fill("--an-ordinary-argument=value") } }))}---\n`;
  return padded(one.repeat(Math.floor(bytes / one.length)), bytes);
}

describe("a file is taken at each limit, and refused by name just past it, in capped memory and time", () => {
  test.each([
    ["512 KiB", 512 * KiB, 1, (n) => padded(yaml(withArgs(Array.from({ length: 20_000 }, (_, at) => `a${at}`))), n)],
    ["100", 100, 1, (n) => yaml(...Array.from({ length: n }, (_, at) => allowlist({ name: `a${at}` })))],
    ["64", 64, 1, (n) => beside(`data: ${"[".repeat(n - 1)}${"]".repeat(n - 1)}\n`)],
    ["100", 100, 1, (n) => beside(`a: &a 1\nb: [${Array(n).fill("*a")}]\n`)],
    ["2048", 2048, 1, (n) => yaml(withArgs([`^${"a".repeat(n - 2)}$`]))],
    ["700 KiB", 700 * KiB, 4, entryOf],
  ])("an upload, limit %#: %s", async (named, limit, step, make) => {
    const verify = (size: number) => hallpass(["verify", "-"], { ...capped(192), input: make(size) });
    const [under, over] = [await verify(limit), await verify(limit + step)];
    expect([under.status, over.status, over.stdout + over.stderr]).toEqual([
      0,
      1,
      expect.stringMatching(new RegExp(`limit of ${named}|than ${named}`)),
    ]);
  });

  test("a manifest: 32 MiB", async () => {
    const check = (size: number) => hallpass(["check", "-"], { ...capped(512), input: manifestOf(size) });
    const [under, over] = [await check(32 * MiB), await check(32 * MiB + 1)];
    expect([under.status, over.status, over.stderr]).toEqual([0, 2, expect.stringContaining("limit of 32 MiB")]);
  });

  test("a manifest to generate from: 32 MiB", async () => {
    const privileged = `${yaml(pod())}---\n`;
    const generate = (size: number) =>
      hallpass(["generate", "-"], { ...capped(512), input: privileged + manifestOf(size - privileged.length) });
    const [under, over] = [await generate(32 * MiB), await generate(32 * MiB + 1)];
    expect([under.stdout, over.status, over.stderr]).toEqual([
      expect.stringContaining("kind: WorkloadAllowlist"),
      2,
      expect.stringContaining("limit of 32 MiB"),
    ]);
  });

  test("a node splits builds that would not fit one request", async () => {
    const builds = new Map(
      Array.from({ length: 50 }, (_, at) => [
        `${at}`,
        { id: `${at}`, json: JSON.stringify({ at, a: "a".repeat(100 * KiB) }) },
      ]),
    );
    const [pass, sent] = [{ counters: {}, containers: [{ pod: "p", builds: [...builds.keys()] }], builds }, []];
    async function post(path, body) {
      if (path === nodeRoutes.builds) sent.push(body);
      return { missing: [...builds.keys()] };
    }
    await passReporter({ has: () => true }, { post }, 0)(pass);
    expect(sent.flatMap((body) => body.builds)).toHaveLength(50);
    expect(Math.max(...sent.map((body) => JSON.stringify(body).length))).toBeLessThan(4 * MiB);
  });

  test("a registry's manifest: 4 MiB", async ({ onTestFinished }) => {
    const bodies = [4 * MiB, 4 * MiB + 1].map((size) =>
      padded(
        JSON.stringify({ schemaVersion: 2, mediaType: "application/vnd.oci.image.manifest.v1+json", layers: [] }),
        size,
      ),
    );
    // A real registry refuses to store the larger one.
    const { url } = await serve(
      (call) => [200, Buffer.from(bodies.find((it) => call.url.pathname.endsWith(sha256(it))) ?? "")],
      onTestFinished,
    );
    const { host } = new URL(url);
    const verify = (body: string) =>
      hallpass(["verify", "-", "--registry", host], {
        ...capped(192),
        input: yaml(allowlist({ entry: { image: `${host}/a@sha256:${sha256(body)}` } })),
      });
    const [under, over] = [await verify(bodies[0]), await verify(bodies[1])];
    expect([under.status, over.status, over.stdout]).toEqual([0, 1, expect.stringContaining("4 MiB")]);
  });
});

describeWith(
  clusterPrograms,
  "a request is taken at each limit, and refused just past it, by an agent with capped memory",
  () => {
    let it: Awaited<ReturnType<typeof startCluster>>;
    beforeAll(async () => {
      it = await startCluster({ gateway: {} });
      await it.processes.stop("clusterAgent");
      const args = [
        "--max-old-space-size=192",
        commandFile,
        "agent",
        "cluster",
        "--config",
        it.stack.workspace.folder.path("agent.yaml"),
      ];
      it.processes.start("clusterAgent", { command: process.execPath, args });
      await it.processes.waitUntil("clusterAgent", () =>
        isReady(Number(new URL(it.stack.description.metricsUrl).port)),
      );
    });
    afterAll(() => it?.stop());

    test("an admission review: 7 MiB", async () => {
      const object = pod({
        hostPID: false,
        container: { env: Array.from({ length: 80_000 }, (_, at) => ({ name: `NAME_${at}`, value: "some value" })) },
      });
      const request = {
        uid: "u",
        kind: { kind: "Pod" },
        operation: "UPDATE",
        namespace: "tools",
        object,
        oldObject: object,
      };
      const review = JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request });
      const ask = (size: number) => askGateway(it.stack.cluster.admission, "", "", padded(review, size));
      expect([await ask(7 * MiB), await ask(7 * MiB + 1)]).toMatchObject([
        { body: { response: { allowed: true } } },
        { status: 413, body: expect.stringContaining("7 MiB") },
      ]);
    });

    test("an entry of 700 KiB fits both NATS and a Secret", async () => {
      it.upload("large.yaml", entryOf(700 * KiB));
      await it.sync("large", ["large.yaml"]);
      await it.ready("large");
      expect(await it.files("large")).toMatchObject([{ phase: "Installed" }]);
    });

    test("a node's request: 4 MiB", async () => {
      const token = await addNode(it.api, "n");
      const modules = Object.fromEntries(
        Array.from({ length: 900 }, (_, at) => [`example.com/${"a".repeat(80)}/${at}`, "v1.0.0"]),
      );
      const body = JSON.stringify({ builds: Array.from({ length: 35 }, (_, at) => goBuild(`a${at}`, modules)) });
      const ask = (size: number) =>
        askGateway(it.stack.cluster.admission.gateway, token, nodeRoutes.builds, padded(body, size));
      await expect.poll(async () => (await ask(4 * MiB)).status).toBe(200);
      expect(await ask(4 * MiB + 1)).toMatchObject({ status: 413, body: expect.stringContaining("limit of 4 MiB") });
    });
  },
);
