import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { placeOfPath, placeOfProcess } from "../../../rules/nodes/cgroup.ts";
import { seeded } from "../../support/arbitrary-pods.ts";
import { describeWith } from "../../support/needs.ts";

const [uid, other, id] = [
  "11111111-2222-3333-4444-555555555555",
  "99999999-2222-3333-4444-555555555555",
  "a".repeat(64),
];
const path = `/kubepods/besteffort/pod${uid}/${id}`;

describeWith(["corpus"], "the corpus's cgroup paths", () => {
  test("are each placed rightly", () => {
    const rows = readFileSync(`${process.env.HALLPASS_CORPUS}/cgroup-paths.tsv`, "utf8")
      .trim()
      .split("\n")
      .slice(1)
      .map((row) => row.split("\t").slice(0, 4));
    const placed = rows.map(([path]) => {
      const { pod = "-", container = "-", kind } = placeOfPath(path);
      return [path, pod, container, kind];
    });
    expect([rows.length > 50, placed]).toEqual([true, rows]);
  });
});

test("no cgroup that a workload makes below its own moves it to another pod or container", () => {
  const part = fc.oneof(
    fc.constantFrom("/", "-", "pod", other, "b".repeat(64), "crio-conmon-", ".scope", ":"),
    fc.stringMatching(/^[ -~]*$/),
  );
  const property = fc.property(fc.array(part), (parts) => {
    expect(placeOfProcess(`0::${path}/${parts.join("")}\n`)).toEqual({
      kind: "pod-container",
      pod: uid,
      container: id,
    });
  });
  fc.assert(property, seeded);
});

test.each([
  [`4:memory:${path}\n0::/system.slice/containerd.service\n`, { kind: "pod-container", pod: uid, container: id }],
  [`4:memory:${path}\n0::${path.replace(uid, other)}\n`, { kind: "unknown" }],
  ["1:cpu:/\n0::/init.scope\n", { kind: "host" }],
  ["", { kind: "unknown" }],
])("a process with the lines %j", (text, place) => {
  expect(placeOfProcess(text)).toEqual(place);
});
