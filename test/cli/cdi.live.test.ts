import { readFileSync } from "node:fs";
import { afterAll, describe, expect, test } from "vitest";
import { hallpass, outputOf } from "../support/command.ts";
import { cdiSpec, podAsking, serial } from "../support/devices.ts";
import { allowlist, yaml } from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";

const example = "examples/serial-gateway";
const scratch = new Scratch();
afterAll(() => scratch.remove());

const verify = async (spec) => (await hallpass(["verify", "-", "-o", "json"], { input: yaml(spec) })).json()[0];
const withRule = (rule) => cdiSpec({ deviceCgroupRules: [rule] });

test("the worked example needs no exemption, and its spec has no warning", async () => {
  const pass = scratch.write("pass.yaml", await outputOf(hallpass(["generate", `${example}/after.yaml`])));
  const [after, before] = (
    await hallpass(["check", `${example}/after.yaml`, `${example}/before.yaml`, "--allowlist", pass, "-o", "json"])
  ).json();
  expect([after, before]).toMatchObject([{ allowed: true, warnings: [] }, { allowed: false }]);
  expect(await hallpass(["verify", `${example}/spec.yaml`, pass])).toMatchObject({ status: 0, stderr: "" });
  for (const name of ["spec", "after"])
    expect(readFileSync("docs/devices.md", "utf8")).toContain(readFileSync(`${example}/${name}.yaml`, "utf8"));
});

test("a device whose name is an unquoted number is verified and applied", async () => {
  const spec = scratch.write(
    "slot.yaml",
    "cdiVersion: 0.5.0\nkind: example.com/slot\ndevices: [{name: 7, containerEdits: {env: [SLOT=7]}}]\n",
  );
  const config = scratch.write("slot.json", JSON.stringify({ ociVersion: "1.0.2", process: { env: [] } }));
  expect(await hallpass(["verify", spec])).toMatchObject({ status: 0, stderr: "" });
  const applied = await hallpass(["cdi", "apply", "--spec", spec, "--device", "example.com/slot=7", config]);
  expect(applied.json().process.env).toEqual(["SLOT=7"]);
});

test("check warns of a pod that would not get its device", async () => {
  const pass = scratch.write("any.yaml", yaml(allowlist({ annotations: { "hallpass.io/devices": serial } })));
  const input = yaml(podAsking(serial, { runtimeClassName: undefined }));
  expect(
    (await hallpass(["check", "-", "--allowlist", pass, "-o", "json"], { input })).json()[0].warnings.join(),
  ).toContain("runtimeClassName: hallpass");
});

test.each([
  [withRule({ type: "b", major: 8, minor: -1 }), "every disk"],
  [withRule({ type: "c", major: 1, minor: -1 }), "memory"],
  [withRule({ type: "c", major: 1, minor: 1 }), "memory"],
  [cdiSpec({ mounts: [{ hostPath: "/dev/..", containerPath: "/host" }] }), "mounts all"],
  [withRule({ type: "c", major: 188 }), "minor: omitted"],
  [cdiSpec({ deviceNodes: [{ path: "/dev/data", hostPath: "/dev//nvme0n1" }] }), "a disk"],
  [withRule({ type: "c", major: 1, minor: 3 }), undefined],
])("verify's warning %#", async (spec, warning) => {
  expect(await verify(spec)).toMatchObject({
    kind: "CDISpec",
    name: "example.com/serial",
    ok: true,
    warnings: warning ? [expect.stringContaining(warning)] : [],
  });
});

test.each([
  [cdiSpec(undefined, { cdiVersion: "1.1.0" }), "deviceCgroupRules: it needs version 1.2.0"],
  [cdiSpec({ intelRdt: { enableCMT: true } }), "enableCMT: version 1.1.0 removed it"],
  [cdiSpec({ deviceNode: [] }), "Did you mean deviceNodes?"],
  [withRule({ type: "a", major: 1 }), "type: "],
  [withRule({ type: "c", major: 1, permissions: "rx" }), "permissions: "],
])("verify's refusal %#", async (spec, error) => {
  expect(await verify(spec)).toMatchObject({ ok: false, errors: [expect.stringContaining(error)] });
});

describe("cdi apply", () => {
  const config = scratch.write(
    "config.json",
    '\ufeff{"process":{"rlimits":[{"hard":18446744073709551615}]},"linux":{"resources":{"devices":[{"allow":false}]}}}',
  );
  const spec = scratch.write("one/spec.yaml", yaml(withRule({ type: "c", major: 1, minor: -1, permissions: "r" })));
  const apply = (...args) => hallpass(["cdi", "apply", ...args]);

  test("adds to the rules that are there, makes no node, and keeps a 64-bit number", async () => {
    const result = await apply("--spec", spec, "--device", serial, config);
    expect(result.json().linux).toEqual({
      resources: { devices: [{ allow: false }, { allow: true, type: "c", major: 1, access: "r" }] },
    });
    expect([result.stdout.includes("18446744073709551615"), result.stderr]).toEqual([true, ""]);
  });

  test("takes a later folder's device, and warns of a faulty file and of numbers that are not the host's", async () => {
    scratch.write(
      "two/spec.yaml",
      yaml(cdiSpec({ deviceNodes: [{ path: "/dev/null", type: "c", major: 1, minor: 5 }] })),
    );
    scratch.write("two/bad.yaml", "devices: 1");
    const result = await apply(config, "--device", serial, "--spec", scratch.path("one"), scratch.path("two"));
    expect(result.json().linux.devices).toMatchObject([{ minor: 5 }]);
    expect(result.stderr).toMatch(/bad.yaml[\s\S]*c 1:5 in its spec, and c 1:3 on the host/);
  });

  test.each([
    [[spec], "a.com/b=c", config, 1, "a.com/b=c"],
    [[spec, scratch.write("copy.yaml", readFileSync(spec))], serial, config, 1, "more than once"],
    [[scratch.write("empty.yaml", "")], serial, config, 1, "is empty"],
    [[spec], serial, scratch.write("odd.json", '{"mounts": {}}'), 2, "odd.json: mounts"],
    [[spec], serial, scratch.write("cut.json", "{"), 2, "cut.json"],
  ])("refusal %#", async (specs, device, file, status, message) => {
    expect(await apply("--spec", ...specs, "--device", device, file)).toMatchObject({
      status,
      stdout: "",
      stderr: expect.stringContaining(message),
    });
  });
});
