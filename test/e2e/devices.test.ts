import { readFileSync, rmSync, statSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { containerCgroup } from "../../infra/processes/cgroups.ts";
import { runToEnd } from "../../infra/processes/run.ts";
import { resourceOf } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { cdiSpec, podAsking, serial, startWrappedNode } from "../support/devices.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { addNode, logLines } from "../support/nodes.ts";
import { allowlist, yaml } from "../support/objects.ts";
import { makeKeys } from "../support/signing.ts";
import { buildActor } from "../support/tracing/actor.ts";
import { doing, onSeek, policy, seek } from "../support/tracing/objects.ts";

const asking = (devices = serial) => ({ "hallpass.io/devices.main": devices });
const rule = { allow: true, type: "c", major: 188, access: "rwm" };

describeWith(
  [...clusterPrograms, "root", "cgroups", "go", "clang-14", "libbpf.so.1"],
  "device grants, through the runtime wrapper",
  () => {
    let it: Awaited<ReturnType<typeof startWrappedNode>>;
    const uids = {};
    const write = (path, content) => it.stack.workspace.folder.write(path, content);

    /** The rules that a container has gained, or why it may not start. */
    async function create(name: string, annotations = asking(), id?) {
      const { text, file, log, args } = it.bundleFor(uids[name], annotations, id);
      const { status, stdout, stderr } = await runToEnd(it.wrapper, args);
      const after = readFileSync(file, "utf8");
      if (status === 0) {
        expect([stdout, stderr, after.includes("18446744073709551615")]).toEqual([`${args.join(" ")}\n`, "", true]);
        return JSON.parse(after).linux.resources.devices.slice(1);
      }
      expect([stdout, after, logLines(log)]).toMatchObject(["", text, [{ level: "error", msg: stderr.trim() }]]);
      return stderr;
    }

    beforeAll(async () => {
      it = await startWrappedNode({ enforcement: { mode: "warn" } }, { grantTimeout: "300ms" });
      await it.addNamespace("tools");
      it.upload("spec.yaml", yaml(cdiSpec()));
      it.upload("pass.yaml", yaml(allowlist({ annotations: { "hallpass.io/devices": "^example\\.com/serial=.*$" } })));
      await addNode(it.api, "elsewhere");
      const on = (name, devices = serial, more = {}) =>
        podAsking(devices, { nodeName: "wrapped", metadata: { name }, ...more });
      for (const object of [
        on("granted"),
        on("stranger", serial, { container: { image: "another" } }),
        on("far", serial, { nodeName: "elsewhere" }),
        on("unknown", "example.com/serial=al"),
        on("plain", ""),
      ])
        uids[object.metadata.name] = (await it.api.put(resourceOf(object), object)).metadata.uid;
      await it.startAgent({ grantDevices: true });
      await it.processes.waitUntil(
        "nodeAgent",
        async () => (await it.view("agent")) && Array.isArray(await create("granted")),
      );
    });
    afterAll(() => it?.stop());

    test("a granted container gains its rule, and the agent's log has what differs from the host", async () => {
      expect(await create("granted")).toEqual([rule]);
      write("etc/local.yaml", yaml(cdiSpec({ deviceCgroupRules: [{ type: "c", major: 4001, minor: 3 }] })));
      onTestFinished(() => it.stack.workspace.folder.remove("etc/local.yaml"));
      expect(await create("granted")).toEqual([{ ...rule, major: 4001, minor: 3 }]);
      await expect
        .poll(() => logLines(it.processes.logOf("nodeAgent")).at(-1).warnings)
        .toEqual(["no driver on the host has the major c 4001"]);
    });

    test("a node with no permissions gets no rule, since runc refuses an empty one", async () => {
      write("etc/local.yaml", yaml(cdiSpec({ deviceNodes: [{ path: "/dev/null", permissions: "none" }] })));
      onTestFinished(() => it.stack.workspace.folder.remove("etc/local.yaml"));
      expect(await create("granted")).toEqual([]);
    });

    test("the answer is the gateway's, whatever the runtime says of the pod's annotations", async () => {
      // A container that asks for nothing starts without the gateway's answer, if that takes over a second.
      await expect.poll(() => create("granted", {})).toEqual([rule]);
      expect(await create("granted", { "io.kubernetes.cri.container-name": "other" })).toEqual([]);
      expect(await create("plain")).toContain(`${serial} is not granted`);
      expect(await create("granted", { "io.kubernetes.container.name": "other" })).toContain("two names");
    });

    test("a pod that got past admission, or is another node's, does not start", async () => {
      expect(await create("stranger")).toContain(`${serial} is not granted: no current allowlist`);
      await expect.poll(() => create("stranger", {})).toContain("no current allowlist");
      expect(await create("far")).toContain("no such grant");
    });

    test("an annotation that is changed without admission is matched again", async () => {
      const patch = JSON.stringify({ metadata: { annotations: asking("example.com/disk=all") } });
      await outputOf(it.kubectl(["patch", "pod/plain", "-n", "tools", "--subresource=status", "-p", patch]));
      await expect.poll(() => create("plain", asking("example.com/disk=all"))).toContain("no current allowlist");
      await outputOf(it.kubectl(["annotate", "pod/plain", "-n", "tools", "hallpass.io/devices.main-"]));
    });

    test("an unknown device, a conflict, a hook and a missing node each stop the container, by name", async () => {
      onTestFinished(() => rmSync(it.stack.workspace.folder.path("var"), { recursive: true }));
      write("var/broken.yaml", "cdiVersion: 9");
      expect(await create("unknown", asking("example.com/serial=al"))).toMatch(
        /device example.com\/serial=al\. Did you mean.*Not read: .*broken.yaml/,
      );
      write("var/a.json", JSON.stringify(cdiSpec({ hooks: [{ hookName: "prestart", path: "/bin/true" }] })));
      expect(await create("granted")).toContain("may.runHooks is off");
      write("var/a.json", JSON.stringify(cdiSpec({ env: ["A=b"], deviceNodes: [{ path: "/dev/absent" }] })));
      expect(await create("granted")).toContain("no device at /dev/absent");
      write("var/b.yaml", yaml(cdiSpec()));
      expect(await create("granted")).toMatch(/more than once, in .*a.json and .*b.yaml/);
    });

    test("an invalid spec is refused by field, and the last good one stays", async () => {
      it.upload("spec.yaml", yaml(cdiSpec({ deviceCgroupRules: [{ type: "c", major: 0 }] })));
      await expect.poll(async () => JSON.stringify(await it.files("all"))).toContain("deviceCgroupRules[0].major");
      expect(await create("granted")).toEqual([rule]);
    });

    test("only root can reach the agent, and every other call goes straight to the runtime", async () => {
      expect(statSync(it.socket).mode & 0o777).toBe(0o600);
      for (const args of [["--root", "create", "state", "create"], ["exec", "a b", "create"], ["--version"]])
        expect((await runToEnd(it.wrapper, ["--debug", ...args])).stdout).toBe(`--debug ${args.join(" ")}\n`);
    });

    test("a node that may not grant devices does not, and a container that it registers is enforced on at once", async () => {
      it.upload(
        "policy.yaml",
        yaml(policy("p", { containerSelector: { matchLabels: { name: "main" } }, ...onSeek(doing("Sigkill")) })),
      );
      await it.startAgent({ tracePods: true, enforce: true });
      expect(await create("granted")).toContain("may.grantDevices is off");

      await expect
        .poll(() => logLines(it.processes.logOf("nodeAgent")).some(({ policies }) => policies === 1))
        .toBe(true);
      const [actor, id] = [await buildActor(it.stack.workspace.folder.root), "d".repeat(64)];
      const { command, args } = it.cgroup.enter(containerCgroup(uids.plain, id), { command: actor, args: [seek()] });
      expect((await runToEnd(command, args)).stdout).toBe("-9\n");
      await create("plain", {}, id);
      expect((await runToEnd(command, args)).stdout).toBe("");
    });

    test("a node takes no spec that its own root key does not vouch for", async () => {
      await it.startAgent({ grantDevices: true }, { rootKey: write("other.pub", makeKeys().pems.root.publicKey) });
      expect(await create("granted")).toMatch(/No CDI spec defines.*root key/);
    });

    test("a revocation stops the next start", async () => {
      await it.startAgent({ grantDevices: true });
      expect(await create("granted")).toEqual([rule]);
      const { root } = it.stack.workspace.folder;
      await outputOf(hallpass(["revoke", "agent", "--reason", "test", "--timeout", "60s", "--dir", root]));
      expect(await create("granted")).toContain("no current allowlist");
    });

    test.each(["clusterAgent", "nodeAgent"])(
      "without the %s, only a container that asked for nothing starts",
      async (name) => {
        await it.processes.stop(name);
        expect([await create("plain", {}), await create("granted")]).toEqual([
          [],
          expect.stringContaining(`${serial} is not granted`),
        ]);
      },
    );
  },
);
