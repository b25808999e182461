import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, readlinkSync, statSync, utimesSync } from "node:fs";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { Executables } from "../../../agents/node/inventory/executables.ts";
import { hasGone, listProcesses, withExecutable } from "../../../agents/node/inventory/processes.ts";
import { passReporter } from "../../../agents/node/inventory/reporter.ts";
import { Scanner } from "../../../agents/node/inventory/scanner.ts";
import { Gateway } from "../../../agents/node/runtime/gateway.ts";
import { systemClock } from "../../../clients/control/clock.ts";

import { selfSigned } from "../../../clients/tls/certificates.ts";
import { nodeAgentLaunch } from "../../../infra/local/services/node-agent.ts";
import { containerCgroup, OwnCgroup } from "../../../infra/processes/cgroups.ts";
import { freePort, loopback } from "../../../infra/processes/ports.ts";
import { FunctionSet } from "../../../rules/binaries/function-set.ts";
import { holds } from "../../../rules/binaries/go-symbols.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { idOfBuild } from "../../../schemas/images/build.ts";
import { nodeRoutes, scopeReply } from "../../../schemas/messages/node-api.ts";
import { hallpass } from "../../support/command.ts";
import { functionsInBytes } from "../../support/elf.ts";
import { buildGoProgram } from "../../support/go.ts";
import { describeWith } from "../../support/needs.ts";
import { logLines } from "../../support/nodes.ts";
import { testWorkspace } from "../../support/workspace.ts";

const established = "01";
const uidOf = (digit) => `${digit.repeat(8)}-0000-0000-0000-000000000000`;

/** A running process can close a file between the listing and the look at it. */
function openFilesOf(pid: number) {
  return readdirSync(`/proc/${pid}/fd`).flatMap((file) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${file}`);
    } catch (error) {
      if (hasGone(error)) return [];
      throw error;
    }
  });
}

describeWith(
  ["cgroups", "go"],
  "the node agent, in a cgroup of its own, before a gateway that the test scripts",
  () => {
    const workspace = testWorkspace();
    const { folder, processes } = workspace;
    const [programs, sent] = [{}, []];
    const gateway = { pods: [], status: 200, has: new Set(), url: "", ca: "" };
    let cgroup;
    let agents = 0;

    const passes = (name) => logLines(processes.logOf(name)).filter(({ msg }) => /^made (a|no) pass/.test(msg));
    const reports = () => sent.filter(({ path }) => path === nodeRoutes.inventory).map(({ body }) => JSON.parse(body));

    /** The kernel moves a file's access time when it is first read, which no log of the agent's could fake. */
    const wasRead = (name) => statSync(programs[name]).atimeMs > 1000;

    const scannerOf = ({ root }, executables, timeoutMs = 20_000, signal = new AbortController().signal) =>
      new Scanner({ root, executables, timeoutMs, clock: systemClock, signal });

    function startAgent(changes = {}) {
      for (const program of Object.values(programs)) utimesSync(program, 1, 2);
      sent.length = 0;
      const [name, { url, ca }] = [`agent-${agents++}`, gateway];
      const launch = nodeAgentLaunch(
        workspace,
        name,
        { gateway: { url, ca }, token: "secret", cgroup },
        { inventory: { every: "200ms" }, ...changes },
      );
      processes.start(name, { ...launch, env: { HALLPASS_LOG_LEVEL: "debug" } });
      onTestFinished(() => processes.stop(name));
      return name;
    }

    async function answer(request, response) {
      const body = await text(request);
      sent.push({ path: request.url, body });
      if (gateway.isSilent) return;
      if (gateway.status !== 200) return response.writeHead(gateway.status).end("no");
      const { containers = [], builds = [] } = JSON.parse(body);
      for (const build of builds) gateway.has.add(idOfBuild(build));
      const missing = [...containers.flatMap((it) => it.builds), ...(gateway.asksFor ?? [])].filter(
        (id) => !gateway.has.has(id),
      );
      response.end(
        gateway.text ??
          JSON.stringify({
            version: 1,
            node: "n",
            revision: sha256(gateway.pods.join()),
            pods: gateway.pods.map((uid) => ({ uid })),
            missing,
            missingFunctions: missing,
          }),
      );
    }

    beforeAll(async () => {
      const { certificate, key } = await selfSigned("gateway", [loopback]);
      const server = createServer({ cert: certificate, key }, answer);
      await once(server.listen(0, loopback), "listening");
      workspace.defer(() => server.close().closeAllConnections());
      Object.assign(gateway, {
        url: `https://${loopback}:${server.address().port}`,
        ca: folder.write("ca.crt", certificate),
      });

      cgroup = new OwnCgroup();
      const container = (digit) => containerCgroup(uidOf(digit), digit.repeat(64));
      const places = {
        wanted: `${container("1")}/child`,
        private: container("2"),
        host: "system.slice/sshd.service",
        monitor: `kubepods/pod${uidOf("1")}/crio-conmon-${"1".repeat(64)}`,
        runc: container("3"),
        outside: undefined,
      };
      for (const [name, place] of Object.entries(places)) {
        programs[name] = await buildGoProgram(
          folder.path(name),
          name === "runc" ? "github.com/opencontainers/runc" : `example.com/${name}`,
        );
        const launch = { command: programs[name], args: [] };
        if (place) processes.start(name, cgroup.enter(place, launch));
      }
      // It is in the pod that is in scope, but in a cgroup beside the agent's root.
      const beside = new OwnCgroup();
      processes.start(
        "outside",
        beside.enter(containerCgroup(uidOf("1"), "9".repeat(64)), { command: programs.outside, args: [] }),
      );
      workspace.defer(async () => {
        for (const name of Object.keys(places)) await processes.stop(name);
        for (const it of [cgroup, beside]) it.remove();
      });
      // An exec moves the file's access time after it has set `exe`, and before it sets `cmdline`.
      for (const name of Object.keys(places))
        await processes.waitUntil(
          name,
          async () => readFileSync(`/proc/${processes.pids[name]}/cmdline`, "utf8") === `${programs[name]}\0`,
        );
    });
    beforeEach(
      () =>
        void Object.assign(gateway, {
          pods: [uidOf("1"), uidOf("3")],
          status: 200,
          has: new Set(),
          text: undefined,
          asksFor: undefined,
          isSilent: false,
        }),
    );
    afterAll(() => workspace.close());

    test("reports what is in scope, reading and sending it once, and of all else only a count", async () => {
      const agent = startAgent();
      await expect.poll(() => reports().length).toBeGreaterThan(2);
      expect(reports().at(-1)).toEqual({
        version: 1,
        counters: { scanned: 1, filtered_scope: 3, filtered_infra: 1, unreadable: 0 },
        containers: [{ pod: uidOf("1"), container: "1".repeat(64), builds: [...gateway.has] }],
      });
      expect(
        sent.filter(({ path }) => path === nodeRoutes.builds).map(({ body }) => JSON.parse(body).builds),
      ).toMatchObject([[{ module: { path: "example.com/wanted" } }]]);
      const { builds, functions } = JSON.parse(sent.find(({ path }) => path === nodeRoutes.builds).body);
      expect(holds(FunctionSet.ofParts(builds[0].functions, functions), "time", "Sleep")).toBe(true);
      expect(JSON.stringify(sent.map(({ body }) => ({ ...JSON.parse(body), functions: [] })))).not.toMatch(
        new RegExp(`private|example.com/(host|monitor|outside)|runc|2{8}|3{8}|9{8}|${folder.root}`),
      );
      expect([Object.keys(programs).filter(wasRead), passes(agent).at(-1).opened]).toEqual([["wanted", "runc"], 2]);
    });

    test.each([
      ["a scope that denies all", () => Object.assign(gateway, { pods: [] }) && {}, "given this node its scope"],
      ["a gateway that refuses it", () => Object.assign(gateway, { status: 403 }) && {}, "answered 403"],
      ["a proxy's page", () => Object.assign(gateway, { text: "<html>" }) && {}, "not the gateway's"],
      [
        "no gateway",
        async () => ({ gateway: { url: `https://${loopback}:${await freePort()}`, ca: gateway.ca } }),
        "cannot reach",
      ],
      [
        "a stranger's certificate",
        async () => ({
          gateway: {
            url: gateway.url,
            ca: folder.write("other.crt", (await selfSigned("other", [loopback])).certificate),
          },
        }),
        "cannot reach",
      ],
      ["no authority", () => ({ gateway: { url: gateway.url, ca: folder.write("empty.crt", "") } }), "is empty"],
    ])("with %s, it opens nothing, reports nothing, and says why", async (_, arrange, words) => {
      const agent = startAgent(await arrange());
      await expect.poll(() => readFileSync(processes.logOf(agent), "utf8")).toContain(words);
      const earlier = passes(agent).length;
      await expect.poll(() => passes(agent).length).toBeGreaterThan(earlier + 1);
      expect(passes(agent).at(-1)).toMatchObject({ scanned: 0, filtered_infra: 0, unreadable: 0, opened: 0 });
      expect([Object.keys(programs).filter(wasRead), reports().flatMap(({ containers }) => containers)]).toEqual([
        [],
        [],
      ]);
    });

    test("its own configuration overrules any gateway", async () => {
      const agent = startAgent({ may: {} });
      await expect.poll(() => readFileSync(processes.logOf(agent), "utf8")).toContain("lets it do nothing");
      await systemClock.sleep(600);
      expect([sent, Object.keys(programs).filter(wasRead)]).toEqual([[], []]);
    });

    test("a scope that it had is dropped when the gateway fails, and its builds are not given up afterwards", async () => {
      const agent = startAgent();
      await expect.poll(() => gateway.has.size).toBe(1);
      gateway.status = 503;
      // It also makes no pass as it starts, and its log can lag behind its requests.
      await expect.poll(() => readFileSync(processes.logOf(agent), "utf8")).toMatch(/made a pass.*made no pass/s);
      Object.assign(gateway, { status: 200, pods: [], asksFor: [...gateway.has], has: new Set() });
      sent.length = 0;
      await expect.poll(() => reports().length).toBeGreaterThan(1);
      expect([gateway.has.size, reports().flatMap(({ containers }) => containers)]).toEqual([0, []]);
    });

    test("a gateway that falls silent is given up", async () => {
      gateway.isSilent = true;
      vi.useFakeTimers({ toFake: ["setTimeout"] });
      onTestFinished(() => void vi.useRealTimers());
      const client = new Gateway(gateway, () => ({ token: "t" }), workspace.signal);
      const asking = client.post(nodeRoutes.scope, {}, scopeReply, 30_000);
      vi.advanceTimersByTime(45_000);
      await expect(asking).rejects.toThrow("did not answer in time");
    });

    test("a process id that has come to mean another process is not followed", async () => {
      const use = (name) =>
        withExecutable({ pid: String(processes.pids[name]), place: { container: "1".repeat(64) } }, async (path) =>
          readlinkSync(path),
        );
      expect([await use("wanted"), await use("private")]).toEqual([programs.wanted, undefined]);
    });

    test("a file that never answers holds up neither the other pods nor a second thread", async () => {
      let stalls = 0;
      const verdictOn = async (path) =>
        readlinkSync(path) === programs.wanted ? new Promise(() => stalls++) : "nothing to tell";
      const scanner = scannerOf(cgroup, { verdictOn }, 200);
      for (const _ of [1, 2])
        expect((await scanner.scan({ has: () => true })).counters).toMatchObject({ scanned: 2, unreadable: 1 });
      expect(stalls).toBe(1);
    });

    test("nor does it hold up the agent's stop", async () => {
      const stop = new AbortController();
      const scanner = scannerOf(
        cgroup,
        { verdictOn: () => new Promise(() => setImmediate(() => stop.abort())) },
        3_600_000,
        stop.signal,
      );
      expect((await scanner.scan({ has: (pod) => pod === uidOf("1") })).counters.unreadable).toBe(1);
    });

    test("a scope that narrows during a pass stops it, and holds back what it had found", async () => {
      const inScope = new Set([uidOf("1")]);
      const scope = { has: (pod) => inScope.has(pod) };
      const executables = new Executables([]);
      const scan = (it) => scannerOf(cgroup, it).scan(scope);
      const verdictOn = (path, mayOpen) => inScope.clear() ?? executables.verdictOn(path, mayOpen);
      expect([(await scan({ verdictOn })).containers, executables.opened]).toEqual([[], 0]);

      inScope.add(uidOf("1"));
      const [pass, bodies] = [await scan(executables), []];
      const post = async (_, body) => bodies.push(body) && (inScope.clear() ?? { missing: [...pass.builds.keys()] });
      for (const _ of [1, 2]) await passReporter(scope, { post }, 0)(pass);
      expect(bodies.map(({ containers }) => containers?.length > 0)).toEqual([true, false]);
    });

    test("functions that it had no room to keep are read again only if they are asked for", async () => {
      const scope = { has: (pod) => pod !== uidOf("3") };
      const { bytes } = (await functionsInBytes(readFileSync(programs.wanted))).functions;
      const executables = new Executables([], bytes.length + 100);
      const scanner = scannerOf(cgroup, executables);
      const [dropped] = (await scanner.scan(scope)).builds.keys();
      async function pass(missing) {
        const post = vi.fn(async () => ({ missing, missingFunctions: missing }));
        await passReporter(scope, { post }, 0)(await scanner.scan(scope));
        return [post.mock.calls[1]?.[1].functions.length, executables.opened].join();
      }
      const passes = [await pass([]), await pass([dropped]), await pass([dropped]), await pass([dropped])];
      expect(passes).toEqual([",2", "0,2", "1,3", "1,3"]);
    });

    test("past a pod's 100th build, no more of its files are read", async () => {
      const crowd = new OwnCgroup();
      const { command, args } = crowd.enter(containerCgroup(uidOf("9"), "9".repeat(64)), {
        command: "sleep",
        args: ["60"],
      });
      const children = Array.from({ length: 110 }, () => spawn(command, args, { stdio: "ignore" }));
      onTestFinished(async () => {
        await Promise.all(children.map((child) => child.kill() && once(child, "exit")));
        crowd.remove();
      });
      await expect.poll(() => [...listProcesses(crowd.root)].length).toBe(110);
      let read = 0;
      const executables = { verdictOn: async () => ({ id: `${read++}`, json: "{}" }) };
      const pass = await scannerOf(crowd, executables).scan({ has: () => true });
      expect([read, pass.builds.size, pass.counters.unreadable]).toEqual([101, 100, 10]);
    });

    test("it listens on nothing", async () => {
      const agent = startAgent();
      await expect.poll(() => gateway.has.size).toBe(1);
      const own = openFilesOf(processes.pids[agent]);
      const rows = ["tcp", "tcp6"].flatMap((table) => readFileSync(`/proc/net/${table}`, "utf8").split("\n"));
      const states = rows.map((row) => row.trim().split(/ +/)).filter((row) => own.includes(`socket:[${row[9]}]`));
      expect(new Set(states.map((row) => row[3]))).toEqual(new Set([established]));
    });

    test.each(["", "/no/such", "/tmp"])(
      "--cgroup-root %j is refused, and never taken for the whole machine",
      async (root) => {
        const { args } = nodeAgentLaunch(
          workspace,
          "refused",
          { gateway: { url: gateway.url, ca: gateway.ca }, token: "t", cgroup },
          { may: {} },
        );
        expect(await hallpass([...args.slice(1, -1), root])).toMatchObject({
          status: 2,
          stderr: expect.stringContaining("is not a cgroup"),
        });
      },
    );
  },
);
