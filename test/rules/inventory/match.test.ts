import { expect, test } from "vitest";
import { readAdvisories } from "../../../cli/inventory/advisories.ts";
import { Advisories } from "../../../rules/inventory/advisories.ts";
import { matchAdvisories } from "../../../rules/inventory/match.ts";
import { queryBuild } from "../../../rules/inventory/query.ts";
import { orderable } from "../../../rules/inventory/versions.ts";
import { advisoryFor, goBuild } from "../../support/advisories.ts";
import { describeWith } from "../../support/needs.ts";

const statusOf = (advisories, build) =>
  matchAdvisories(build, new Advisories(advisories)).map(({ id, status, fixed }) =>
    [id, status, fixed ?? []].flat().join(" "),
  );
const twice = [{ fixed: "2.0.1" }, { introduced: "2.0.0-0" }, { introduced: "0" }, { fixed: "1.2.0" }];

test.each([
  ["v1.1.9", twice, "A-1 affected 1.2.0"],
  ["v0.0.0-20190101000000-0123456789ab", twice, "A-1 affected 1.2.0"],
  ["v1.2.0-rc.1", twice, "A-1 affected 1.2.0"],
  ["v1.2.0", twice, undefined],
  ["v1.10.0", twice, undefined],
  ["v2.0.0+incompatible", twice, "A-1 affected 2.0.1"],
  ["(devel)", twice, "A-1 uncertain"],
  [null, twice, "A-1 uncertain"],
  ["v1.0.0", [{ introduced: "1.0.0" }, { last_affected: "1.0.0" }], "A-1 affected"],
  ["v1.0.1", [{ introduced: "1.0.0" }, { last_affected: "1.0.0" }], undefined],
  ["v2.0.0", [{ introduced: "0" }, { introduced: "2.0.0" }, { fixed: "2.0.0" }], "A-1 affected"],
  ["v1.0.0", [{ introduced: "spring" }], "A-1 uncertain"],
])("%s in %j", (version, events, expected) => {
  expect(statusOf([advisoryFor("m", events)], goBuild("a", { m: version }))[0]).toBe(expected);
});

test("a crate is not a Go module of the same name, and a fork is uncertain", () => {
  const [go, rust] = ["Go", "crates.io"].map((ecosystem) => [
    advisoryFor("m", [{ introduced: "0.0.0-0" }], {}, ecosystem),
  ]);
  const crate = goBuild("a", { m: "0.2.1" }, { kind: "rust", goVersion: undefined });
  const fork = goBuild("a", {}, { dependencies: [{ path: "fork", version: "v9.0.0", replaces: "m" }] });
  expect([statusOf(go, crate), statusOf(rust, crate), statusOf(go, fork)]).toEqual([
    [],
    ["A-1 affected"],
    ["A-1 uncertain"],
  ]);
});

test.each([
  ["go1.21.5 X:boringcrypto", "1.21.5"],
  ["go1.26.0-X:nodwarf5", "1.26.0"],
  ["go1.20", "1.20.0"],
  ["go1.21rc2", "1.21.0-rc.2"],
  ["0.23", "0.23.0"],
  ["devel go1.27-abc", undefined],
])("%s is put in order as %s", (text, version) => {
  expect(orderable(text)).toBe(version);
});

test.each([
  [goBuild("a", { m: "v0.9.0" }), "yes"],
  [goBuild("a", { m: "v0.23.0" }), "no"],
  [goBuild("a", { "m/sub": "v0.1.0" }), "no"],
  [goBuild("a", { m: null }), "unknown"],
  [goBuild("a", {}, { incomplete: true }), "unknown"],
  [{ kind: "packed", dependencies: [], settings: {} }, "unknown"],
  [undefined, "unknown"],
])("who has m below 0.23? (%#)", (build, answer) => {
  expect(queryBuild(build, { module: "m", below: "0.23.0" }).answer).toBe(answer);
});

describeWith(["corpus"], "Go's own advisories", () => {
  test.each([
    [goBuild("a", { "golang.org/x/net": "v0.16.0" }), ["GO-2023-2102 affected 0.17.0"]],
    [goBuild("a", {}, { goVersion: "go1.21.2 X:boringcrypto" }), ["GO-2023-2102 affected 1.21.3"]],
    [goBuild("a", {}, { goVersion: "go1.20.10" }), []],
    [goBuild("a", { "k8s.io/kubernetes": "v1.0.0", "github.com/labstack/echo/v4": "v4.0.0" }), []],
    [
      goBuild("a", { "github.com/labstack/echo/v4": "v4.0.0" }, { settings: { GOOS: "windows" } }),
      [expect.stringContaining("GO-2021-0051 affected")],
    ],
    [goBuild("github.com/grafana/grafana"), ["GO-2024-2513 uncertain"]],
  ])("case %#", async (build, expected) => {
    const advisories = await readAdvisories({ folder: `${process.env.HALLPASS_CORPUS}/osv` });
    expect(
      matchAdvisories(build, advisories).map(({ id, status, fixed }) => [id, status, fixed ?? []].flat().join(" ")),
    ).toEqual(expected);
  });
});

test("a crate that is not from crates.io may only share a name with the one in an advisory", () => {
  const advisory = advisoryFor("time", [{ introduced: "0" }, { fixed: "0.2.0" }], {}, "crates.io");
  const statusWith = (crate) =>
    statusOf([advisory], { kind: "rust", dependencies: [{ path: "time", ...crate }], settings: {} })[0];
  expect(
    [{ version: "0.1.0" }, { version: "0.1.0", unpublished: true }, { version: "0.3.0", unpublished: true }].map(
      statusWith,
    ),
  ).toEqual(["A-1 affected 0.2.0", "A-1 uncertain", undefined]);
});
