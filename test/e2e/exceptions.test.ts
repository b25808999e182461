import { afterAll, beforeAll, expect, test } from "vitest";
import { resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import {
  allowlist,
  controllerFor,
  documentsIn,
  meshed,
  meshInit,
  pod,
  sidecarAllowlist,
  yaml,
} from "../support/objects.ts";

const group = 'on-call "é\\';
const named = (name, fields = {}) => pod({ metadata: { name }, ...fields });

describeWith(clusterPrograms, "sidecars, generated pods and emergencies", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;

  const run = (...args) => hallpass([...args, "--dir", it.stack.workspace.folder.root]);
  const create = (object) => it.api.put(resourceOf(object), object);
  const as = (groups, args, input?) =>
    it.kubectl(
      [...args, "-n", "tools", "--as=someone", ...["staff", ...groups].map((it) => `--as-group=${it}`)],
      input,
    );
  /** There is no kubelet, so a connection that admission lets through fails only after it. */
  const exec = async (groups, name, container = "main") => {
    const { stderr } = await as(
      groups,
      ["create", "--raw", `/api/v1/namespaces/tools/pods/${name}/exec?stdout=true&container=${container}`, "-f", "-"],
      "",
    );
    return stderr.includes("does not have a host assigned") ? "passed" : stderr;
  };

  beforeAll(async () => {
    it = await startCluster({
      controllers: ["job"],
      enforcement: {
        namespaces: { trial: { mode: "audit" } },
        connectWhenDown: "deny",
        breakGlass: { groups: [group] },
        redact: ["--token=(\\S+)"],
      },
    });
    for (const name of ["tools", "trial"]) await it.addNamespace(name);
    await outputOf(
      it.kubectl(["create", "clusterrolebinding", "staff", "--clusterrole=cluster-admin", "--group=staff"]),
    );
    await outputOf(
      it.kubectl(["create", "-f", "-"], yaml({ apiVersion: "v1", kind: "Node", metadata: { name: "a" } })),
    );
    it.upload("all.yaml", yaml(allowlist(), sidecarAllowlist()));
    await it.sync("all", ["*"]);
    await it.ready("all");
    await create(named("closed"));
  });
  afterAll(() => it?.stop());

  test("a sidecar allowlist serves any pod, and gives nothing to the application or to a look-alike", async () => {
    expect([
      await it.denial(meshed({ container: { image: "shop" } })),
      await it.denial(meshed({ hostPID: true })),
    ]).toEqual([undefined, undefined]);
    expect(await it.denial(meshed({ container: { securityContext: meshInit.securityContext } }))).toContain(
      "containers[main].securityContext.capabilities.add: adds capability NET_ADMIN",
    );
    expect(await it.denial(meshed({ sidecar: { command: ["sh"] } }))).toMatch(
      /Closest: mesh, 1 difference\n +initContainers.mesh-init..command/,
    );
    expect(await it.view("mesh")).toBeDefined();
  });

  test("no-connect guards the sidecar, and not the application beside it", async () => {
    await create(meshed({ metadata: { name: "shop" }, container: { image: "shop" } }));
    const debug = async (name, targetContainerName) => {
      const patch = JSON.stringify({
        spec: { ephemeralContainers: [{ name, image: "busybox", targetContainerName }] },
      });
      return (await as([], ["patch", "pod/shop", "--subresource=ephemeralcontainers", "-p", patch])).stderr;
    };
    const refusal = expect.stringContaining("it matches mesh");
    expect([await exec([], "shop"), await exec([], "shop", "mesh-init")]).toEqual(["passed", refusal]);
    expect([await debug("a", "mesh-init"), await debug("b", "main")]).toEqual([refusal, ""]);
  });

  test("generate --from-denials writes an allowlist that admits the next Job, and no event holds a secret", async () => {
    const job = (id, namespace = "trial") =>
      controllerFor(
        "Job",
        pod({
          metadata: { name: `backup-${id}`, namespace },
          container: {
            image: "backup",
            command: ["backup", `--id=${id}`],
            args: ["--token=hunter2"],
            env: [{ name: "KEY", value: "hunter2" }],
            volumeMounts: [{ name: `data-${id}`, mountPath: "/data" }],
          },
          volumes: [{ name: `data-${id}`, hostPath: { path: `/var/backups/${id}` } }],
        }),
      );
    for (const id of [101, 102]) await create(job(id));
    const events = async () => (await run("events", "--since", "1h", "-n", "trial", "-o", "json")).stdout;
    await expect.poll(async () => (await events()).match(/"subject":"Pod/g)).toHaveLength(2);
    expect(await events()).not.toContain("hunter2");

    const generated = await outputOf(run("generate", "--from-denials", "--since", "7d"));
    expect(documentsIn(generated).map(({ metadata }) => metadata.name)).toEqual(["backup"]);
    it.upload("backup.yaml", generated);
    await expect.poll(() => it.view("backup")).toBeDefined();
    // The synchronizer stays Ready while a new file is on its way in.
    await expect
      .poll(() => it.files("all"))
      .toContainEqual(expect.objectContaining({ filePath: "backup.yaml", phase: "Installed" }));
    await it.ready("all");
    await create(job(777));
    await expect
      .poll(async () => (await run("events", "--since", "1h", "--allowlist", "backup", "--type", "admitted")).stdout)
      .toContain("Pod trial/backup-777-");
    expect(await it.denial(job(778, "tools"))).toContain("namespace: tools is not one of trial");
  });

  test("generate --from-denials warns for as long as a revocation is in force", async () => {
    const warnings = async () => (await run("generate", "--from-denials")).stderr;
    await outputOf(run("revoke", "gone", "--reason", "CVE", "--timeout", "60s"));
    expect(await warnings()).toContain("revocations are in force for gone");
    await outputOf(run("revoke", "gone", "--lift", "--timeout", "60s"));
    expect(await warnings()).not.toContain("revocations");
  });

  const debugNode = (groups) => as(groups, ["debug", "node/a", "--image=busybox", "--profile=sysadmin"]);

  test("only a member breaks the glass, and each use is recorded", async () => {
    expect([(await debugNode(["on-call"])).stderr, await exec([], "closed")]).toEqual([
      expect.stringContaining("needs an allowlist"),
      expect.stringContaining("no-connect"),
    ]);
    expect(await debugNode([group])).toMatchObject({
      status: 0,
      stderr: expect.stringContaining("You have broken the glass"),
    });
    expect(await exec([group], "closed")).toBe("passed");
    expect((await as([group], ["debug", "closed", "--image=busybox"])).status).toBe(0);
    expect((await as([group], ["create", "-f", "-"], yaml(named("permitted")))).stderr).toBe("");
    expect((await as([group], ["create", "-f", "-"], yaml(allowlist({ name: "by-hand" })))).stderr).toContain(
      "only a view",
    );

    const uses = async () =>
      (await run("events", "--since", "1h", "--type", "break-glass")).stdout.match(/local: .* on Pod tools.\w+/g);
    await expect
      .poll(uses)
      .toEqual([
        "local: create by someone on Pod tools/node",
        "local: exec by someone on Pod tools/closed",
        "local: an ephemeral container by someone on Pod tools/closed",
      ]);
    expect(await it.metric('admission_decisions_total{outcome="break-glass"')).toBe(3);
  });

  test("it works with Hallpass down, and still for no one else", async () => {
    await it.processes.stop("clusterAgent");
    expect([(await debugNode([group])).status, await exec([group], "closed")]).toEqual([0, "passed"]);
    expect([(await debugNode([])).stderr, await exec([], "closed")]).toEqual(
      Array(2).fill(expect.stringContaining("failed calling webhook")),
    );
  });
});
