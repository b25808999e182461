import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { commandFile } from "../../infra/programs/package-root.ts";
import { metricAt } from "../support/cluster.ts";
import { outputOf } from "../support/command.ts";
import { cluster, describeWith } from "../support/needs.ts";
import { logLines } from "../support/nodes.ts";
import { synchronizer, yaml } from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";
import { installRelease, releases } from "./releases.ts";
import { allowlistFile, polling, Stack } from "./stack.ts";

const setUpTimeoutMs = 900_000;
const revocation = { target: "withdrawn", reason: "its signing key leaked", by: "security" };

for (const { format, commit } of releases) {
  describeWith([...cluster, "nats-server-oldest"], `a stack that stored format ${format}, opened by this tree`, () => {
    let [scratch, stack, stored] = [undefined, undefined, undefined];

    beforeAll(async () => {
      const releasedCommand = await installRelease(commit);
      scratch = new Scratch();
      stack = new Stack(releasedCommand, "nats-server-oldest", scratch);
      await stack.ready();
      stored = await fill(stack);
      await stack.stop();

      // Only `reconcile` can find this file, so once it is installed the worker has been through the old catalog.
      scratch.write("bucket/while-stopped.yaml", allowlistFile("while-stopped"));
      stack = new Stack(commandFile, "nats-server", scratch);
      await stack.ready();
      await stack.waitForFile("while-stopped");
    }, setUpTimeoutMs);

    afterAll(async () => {
      await stack?.stop();
      scratch?.remove();
    });

    // A catalog that was rebuilt from the bucket would have later generations.
    test("the catalog has the same files, at the same generations", async () => {
      const { files } = await stack.json("status");
      expect(files.filter(({ path }) => path !== "while-stopped.yaml")).toMatchObject(stored.status.files);
    });

    test("the revocation stands, with its reason and its time", async () => {
      const { revocations } = await stack.json("status");
      expect(revocations).toMatchObject([{ ...revocation, at: stored.status.revocations[0].at, lifted: false }]);
    });

    test("the allowlist admits its pod, and the revoked one does not", async () => {
      expect(await stack.createPod("kept")).toMatchObject({ status: 0 });
      expect(await stack.createPod("withdrawn")).toMatchObject({
        status: 1,
        stderr: expect.stringContaining(revocation.reason),
      });
    });

    test("the cluster has the same objects, and none was made again", async () => {
      expect(await stack.objects()).toEqual(expect.arrayContaining(stored.objects));
    });

    test("the old events are replayed whole", async () => {
      const events = new Map((await stack.events()).map((event) => [event.id, event]));
      expect(stored.events.map(({ id }) => events.get(id))).toMatchObject(stored.events);
    });

    test("a new upload admits its pod, and its events join the old ones in the archive", async () => {
      await stack.upload("later");
      expect(await stack.createPod("later")).toMatchObject({ status: 0 });

      const isLater = ({ data }) => data.allowlist === "later";
      await expect.poll(() => stack.archivedEvents().some(isLater), polling).toBe(true);
      const ids = stack.archivedEvents().map(({ id }) => id);
      expect(ids).toEqual([...new Set(ids)]);
    });

    test("no record was ignored or given up on", async () => {
      const complaints = ["worker", "clusterAgent"]
        .flatMap((name) => logLines(scratch.path(`logs/${name}.log`)))
        .filter((line) => /ignored|does not verify|damaged|gave up|cannot load/.test(line.msg));
      expect(complaints).toEqual([]);
      for (const name of ["sync_ignored_total", "admission_rejected_entries"])
        expect(await metricAt(stack.description.metricsUrl, name), name).toBe(0);
      expect(await stack.json("status")).toMatchObject({ deadLetters: 0, pipelineProblem: null });
    });

    // This comes last, because it stops NATS, which would otherwise answer for such recent events.
    test("the archive alone says what was in force", async () => {
      await stack.stopNats();
      const { grants, revocations } = stored.past;
      expect(await stack.json("status", "--at", stored.past.at)).toMatchObject({ grants, revocations });
    });
  });
}

/** Stores allowlists, a revocation and events, and returns what the stack itself says of them. */
async function fill(stack: Stack) {
  await outputOf(stack.kubectl(["create", "namespace", "tools"]));
  await vi.waitFor(() => outputOf(stack.kubectl(["get", "serviceaccount", "default", "-n", "tools"])), polling);
  await outputOf(stack.kubectl(["create", "-f", "-"], yaml(synchronizer("all", ["*"]))));
  await stack.upload("kept");
  await stack.upload("withdrawn");

  expect(await stack.createPod("kept")).toMatchObject({ status: 0 });
  const { target, reason, by } = revocation;
  await stack.run("revoke", target, "--reason", reason, "--by", by, "--timeout", "2m");
  expect(await stack.createPod("withdrawn")).toMatchObject({ status: 1 });

  const expected = [
    eventWith("published", { path: "kept.yaml" }),
    eventWith("published", { path: "withdrawn.yaml" }),
    eventWith("admitted", { allowlist: "kept" }),
    eventWith("denied", {}),
    eventWith("revoked", revocation),
    eventWith("holdings", { revoked: [target] }),
  ];
  await vi.waitFor(() => expect(stack.archivedEvents()).toEqual(expect.arrayContaining(expected)), polling);
  const inCluster = async () => (await stack.objects()).filter(({ kind }) => kind === "WorkloadAllowlist");
  await vi.waitFor(async () => expect(await inCluster()).toMatchObject([{ name: "kept" }]), polling);

  const stored = {
    status: await stack.json("status"),
    past: await stack.json("status", "--at", new Date().toISOString()),
    events: await stack.events(),
    objects: await stack.objects(),
  };
  expect(stored.status.files).toMatchObject([{ path: "kept.yaml" }, { path: "withdrawn.yaml" }]);
  expect(stored.past).toMatchObject({
    grants: [{ allowlist: "kept", clusters: ["local"] }],
    revocations: [revocation],
  });
  expect(stored.events).toContainEqual(eventWith("admitted", { allowlist: "kept" }));
  return stored;
}

function eventWith(name: string, data: object) {
  return expect.objectContaining({ type: `io.hallpass.${name}.v1`, data: expect.objectContaining(data) });
}
