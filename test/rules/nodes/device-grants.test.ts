import { describe, expect, test } from "vitest";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { generateAllowlist } from "../../../rules/generation/generate.ts";
import { widenAllowlist } from "../../../rules/generation/widen.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { keyOfContainer } from "../../../rules/nodes/container-key.ts";
import { grantFor } from "../../../rules/nodes/device-grants.ts";
import { podAsking, serial } from "../../support/devices.ts";
import {
  allowlist,
  compiled,
  decideOn,
  meshed,
  mismatches,
  needsIn,
  now,
  sidecarAllowlist,
  workloadOf,
} from "../../support/objects.ts";

const naming = (devices: string, more = {}) => ({
  ...allowlist({ annotations: { "hallpass.io/devices": devices } }),
  ...more,
});
const target = (object) => ({ workload: workloadOf(object), needs: needsOf(workloadOf(object), "autopilot") });

test("a device needs an allowlist that names it, and no exemption", () => {
  expect(mismatches(podAsking(), naming(serial, { exemptions: undefined }))).toEqual([]);
  expect(mismatches(podAsking(), allowlist())).toEqual([`hallpass.io/devices: ${serial} is not listed`]);
  expect(mismatches(podAsking(`${serial}, a.com/b=c`), naming(serial))).toEqual([
    "hallpass.io/devices: a.com/b=c is not listed",
  ]);
  for (const profile of ["autopilot", "baseline", "restricted"])
    expect(needsIn(profile, podAsking())).toContain("hallpass-devices");
});

test("a sidecar's device is its own allowlist's to name, and gives the application nothing", () => {
  const asking = (name) => meshed({ metadata: { annotations: { [`hallpass.io/devices.${name}`]: serial } } });
  const generous = sidecarAllowlist({ annotations: { "hallpass.io/devices": serial } });
  const verdicts = [
    ["mesh-init", generous],
    ["mesh-init", sidecarAllowlist()],
    ["main", generous],
  ].map(([name, document]) => decideOn(asking(name), [document]).allowed);
  expect(verdicts).toEqual([true, false, false]);
});

test("generate names the devices, --update adds to them, and neither makes a pattern of a pod's text", () => {
  const first = generateAllowlist(target(podAsking()), "a", false);
  expect([first.document.exemptions, first.terms.devices.items]).toEqual([undefined, [serial]]);
  expect(widenAllowlist(first, target(podAsking("a.com/b=c")), false).terms.devices.items).toEqual([
    serial,
    "a.com/b=c",
  ]);
  expect(() => generateAllowlist(target(podAsking("^.*$")), "a", false)).toThrow("is not a device's name");
});

describe("a live pod's grant", () => {
  const grantOf = (object, isStatic = false, at = now) =>
    grantFor(
      { workload: workloadOf(object), profile: "autopilot" },
      { uid: "u", isStatic },
      new AllowlistIndex([
        compiled(allowlist({ annotations: { "hallpass.io/devices": serial, "hallpass.io/expires": "2027-02-01" } })),
      ]),
      at,
    );

  test("ends when its allowlist expires, and is never a static pod's", () => {
    expect(grantOf(podAsking())).toEqual({
      uid: "u",
      containers: [{ key: keyOfContainer("u", "main"), devices: [serial] }],
    });
    expect([grantOf(podAsking(), false, now * 2).refusal, grantOf(podAsking(), true).refusal]).toEqual([
      expect.stringContaining("no current"),
      expect.stringContaining("static"),
    ]);
  });

  test("is never an ephemeral container's", () => {
    const debugged = podAsking(serial, {
      metadata: { annotations: { "hallpass.io/devices.debug": serial } },
      ephemeralContainers: [{ name: "debug", image: "any" }],
    });
    expect(grantOf(debugged).containers).toEqual([]);
  });
});
