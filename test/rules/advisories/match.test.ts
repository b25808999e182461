import { describe, expect, test } from "vitest";
import { readAdvisories } from "../../../cli/inventory/advisories.ts";
import { Advisories } from "../../../rules/advisories/advisories.ts";
import { matchAdvisories } from "../../../rules/advisories/match.ts";
import { orderable } from "../../../rules/binaries/versions.ts";
import { isOpen, queryBuild } from "../../../rules/inventory/query.ts";
import { advisoryFor, advisoryIn, functionsNamed, goBuild } from "../../support/advisories.ts";
import { describeWith } from "../../support/needs.ts";

const matchesOf = (advisories, build, functions?) => matchAdvisories({ build, functions }, new Advisories(advisories));
const brief = ({ id, status, fixed }) => [id, status, fixed ?? []].flat().join(" ");
const statusOf = (advisories, build) => matchesOf(advisories, build).map(brief);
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
  expect(queryBuild(build && { build }, { module: "m", below: "0.23.0" }).answer).toBe(answer);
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
    expect(matchAdvisories({ build }, advisories).map(brief)).toEqual(expected);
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

const between = (introduced, fixed?) => [{ introduced }, ...(fixed ? [{ fixed }] : [])];
const untagged = "v0.0.0-20260101000000-0123456789ab";
const ownBuild = (version, stamped?, path = "m") => goBuild(path, {}, { module: { path, version, stamped } });

describe("a program's own version", () => {
  test.each([
    [untagged, between("0", "1.2.0"), "A-1 uncertain"],
    [`${untagged}+dirty`, between("1.7.0", "1.9.0"), "A-1 uncertain"],
    ["v2.0.0-20260101000000-0123456789ab", between("0", "2.1.0"), "A-1 uncertain"],
    [untagged, between("0"), "A-1 affected"],
    [untagged, between("0", "0.0.0-20260202000000-ba9876543210"), "A-1 affected 0.0.0-20260202000000-ba9876543210"],
    [untagged, between("0", "0.0.0-20250202000000-ba9876543210"), undefined],
    ["v1.7.1-0.20260101000000-0123456789ab", between("1.7.0", "1.9.0"), "A-1 affected 1.9.0"],
    ["v1.9.2-0.20260101000000-0123456789ab", between("8.0.0", "9.0.0"), "A-1 uncertain"],
    ["v1.8.0+dirty", between("0", "1.2.0"), undefined],
  ])("as Go recorded it, %s in %j", (version, events, expected) => {
    expect(statusOf([advisoryFor("m", events)], ownBuild(version))[0]).toBe(expected);
  });

  test.each([
    ["v1.8.0", "m", between("1.7.0", "1.9.0"), "A-1 affected 1.9.0"],
    ["v1.8.0", "m", between("0", "0.9.0"), undefined],
    ["v2.8.0", "m/v2", between("0", "2.7.0"), undefined],
    ["v25.0.1", "m", between("0", "25.0.6+incompatible"), "A-1 affected 25.0.6+incompatible"],
    ["v25.0.1", "m", between("0", "1.6.1"), undefined],
    ["v1.8.0-variant", "m", between("0", "1.8.0"), "A-1 uncertain"],
    ["v1.8.0-variant", "m", between("1.8.0", "1.9.0"), "A-1 uncertain"],
    ["v1.8.0-variant", "m", between("1.7.0", "1.8.1"), "A-1 affected 1.8.1"],
    ["v2.40.0", "m", between("0", "0.45.0"), "A-1 uncertain"],
    ["v11.0.0", "m", between("0", "1.9.2-0.20260202000000-ba9876543210"), "A-1 uncertain"],
    ["v1.8.0", "m", between("0", "0.0.0-20260202000000-ba9876543210"), "A-1 uncertain"],
  ])("as a flag gave it, %s of %s in %j", (version, path, events, expected) => {
    expect(statusOf([advisoryFor(path, events)], ownBuild(version, true, path))[0]).toBe(expected);
  });

  test("one with no tag is not known to be below any version", () => {
    const answerFor = (build) => queryBuild({ build }, { module: "m", below: "1.0.0" }).answer;
    expect([ownBuild(untagged), goBuild("a", { m: untagged })].map(answerFor)).toEqual(["unknown", "yes"]);
  });
});

describe("custom ranges", () => {
  const advisory = (custom, events = between("0")) =>
    advisoryFor("m", events, { ecosystem_specific: { custom_ranges: [{ type: "ECOSYSTEM", events: custom }] } });

  test.each([
    ["v1.9.0", advisory(between("1.8.0", "1.9.3")), "A-1 affected 1.9.3"],
    ["v1.9.3", advisory(between("1.8.0", "1.9.3")), undefined],
    ["v1.0.0", advisory(between("1.8.0", "1.9.3")), undefined],
    ["v1.9.0", advisory([...between("1.1.0", "1.4.2"), ...between("2.0.0", "2.1.3")]), undefined],
    ["v1.9.0", advisory([{ introduced: "0" }, { last_affected: "1.9" }]), "A-1 affected"],
    ["v0.50.0", advisory(between("2.40.0", "2.51.0")), "A-1 uncertain"],
    ["v0.50.0", advisory(between("0", "2.45.0")), "A-1 uncertain"],
    ["v0.30.1", advisory(between("1.30.0", "1.30.4")), "A-1 uncertain"],
    [untagged, advisory(between("0", "0.4.0")), "A-1 uncertain"],
    ["v1.9.1-0.20260101000000-0123456789ab", advisory(between("1.1.0", "1.4.2")), "A-1 uncertain"],
    ["v1.9.0", advisory(between("0", "RELEASE.2026-01-01")), "A-1 uncertain"],
    ["v1.9.0", advisory(between("0", untagged.slice(1))), "A-1 uncertain"],
    ["v1.0.0", advisory(between("0.8.0", "0.8.9"), between("1.0.0")), "A-1 uncertain"],
    // They narrow a range with no end, and add to one that has an end.
    ["v1.2.0", advisory(between("0", "1.3.5"), between("1.3.0")), undefined],
    ["v1.3.1", advisory(between("1.3.0", "1.3.5"), between("0", "1.2.0")), "A-1 affected 1.3.5"],
    ["v1.1.0", advisory(between("1.3.0", "1.3.5"), between("0", "1.2.0")), "A-1 affected 1.2.0"],
    ["v1.2.1", advisory(between("3.0.0", "3.3.5"), between("0", "1.2.0")), undefined],
  ])("a dependency at %s (%#)", (version, advisory, expected) => {
    expect(statusOf([advisory], goBuild("a", { m: version }))[0]).toBe(expected);
  });

  test.each([
    ["v2.50.0", advisory(between("2.40.0", "2.51.0")), "A-1 affected 2.51.0"],
    ["v1.9.0", advisory(between("2.40.0", "2.51.0")), undefined],
    ["v11.0.0", advisory(between("0", untagged.slice(1))), "A-1 uncertain"],
    ["v11.0.0", advisory(between("11.0.0", "11.0.1"), between("0", untagged.slice(1))), "A-1 affected 11.0.1"],
    ["v11.0.1", advisory(between("11.0.0", "11.0.1"), between("0", untagged.slice(1))), undefined],
  ])("a flag's version, %s, is the product's own (%#)", (version, advisory, expected) => {
    expect(statusOf([advisory], ownBuild(version, true))[0]).toBe(expected);
  });
});

describe("Go's packages and functions", () => {
  const build = goBuild("a", { m: "v1.0.0" }, { program: "a/cmd/tool" });
  const functions = functionsNamed([
    "m/text.Pad",
    "m/text.(*Box).Open",
    "main.serve",
    "main.serve.Wrap.func1",
    "net/http.Get",
  ]);
  const reachOf = (advisory, its = build) =>
    matchesOf([advisory], its, functions).map(({ status, matchedBy, found }) =>
      [status, matchedBy, ...found].join(" "),
    );

  test.each([
    ["m", [["m/text", "Trim", "Pad", "Box.Open"]], ["affected function m/text.Pad m/text.Box.Open"]],
    ["m", [["m/mail"], ["m/text"]], ["affected package m/text"]],
    ["m", [["m/text", "*"]], ["affected package m/text"]],
    ["m", [], ["affected module"]],
    ["m", [["m/text", "Wrap"]], ["uncertain package"]],
    // GitHub's may name a package in place of its module.
    ["m/text", [], ["affected package m/text"]],
    ["m/text", [["m/text", "Trim"]], []],
    ["m/mail", [], []],
    ["m", [["m/text", "Trim", "Open", "Box"]], []],
    ["m", [["m/mail", "Pad"], ["m"]], []],
    ["a", [["a/cmd/tool", "serve"]], ["affected function a/cmd/tool.serve"]],
    ["a", [["a/cmd/other", "serve"]], []],
    ["stdlib", [["net/http", "Get"]], ["affected function net/http.Get"]],
    ["stdlib", [["net/http", "Post"]], []],
  ])("an advisory for %s in %j", (module, packages, expected) => {
    expect(reachOf(advisoryIn("A-1", module, ...packages))).toEqual(expected);
  });

  test("a name below a module is not its package if it is another module", () => {
    const nested = goBuild("a", { m: "v1.0.0", "m/text": "v5.0.0" });
    const advisories = [
      advisoryFor("m/text", between("0", "2.0.0")),
      advisoryIn("A-2", "m/v2"),
      advisoryIn("GO-1", "m/sub"),
    ];
    expect(matchesOf(advisories, nested)).toEqual([]);
  });

  test("a team's own advisory does not give way to the one that it adds to", () => {
    const advisories = [advisoryIn("GO-1", "m", ["m/mail"]), { ...advisoryIn("ACME-1", "m"), aliases: ["GO-1"] }];
    expect(matchesOf(advisories, build, functions)).toMatchObject([{ id: "ACME-1" }]);
  });

  test("a function counts only on the system for which it is named", () => {
    const imports = [
      { path: "m/text", symbols: ["Pad"], goos: ["windows"] },
      { path: "m/text", symbols: ["Trim"] },
    ];
    expect(reachOf(advisoryFor("m", between("0"), { ecosystem_specific: { imports } }))).toEqual([]);
  });

  test("a fork's functions are under the original's path, and an unknown version does not matter for absent code", () => {
    const fork = goBuild("a", {}, { dependencies: [{ path: "fork", version: "v1.0.0", replaces: "m" }] });
    expect([
      reachOf(advisoryIn("A-1", "fork", ["fork/text", "Pad"]), fork),
      reachOf(advisoryIn("A-1", "m", ["m/text", "Pad"]), fork),
      reachOf(advisoryIn("A-1", "m", ["m/text", "Trim"]), fork),
    ]).toEqual([["affected function fork/text.Pad"], ["uncertain function m/text.Pad"], []]);
  });

  test("a program that was built from files may be any main package of its module", () => {
    const loose = goBuild("a", { m: "(devel)" }, { program: "command-line-arguments", module: undefined });
    expect(reachOf(advisoryIn("A-1", "m", ["m/cmd/tool", "serve"]), loose)).toHaveLength(1);
  });

  test("functions that cannot be read match by module, and those that are on their way are uncertain", () => {
    const advisories = [advisoryIn("A-1", "m", ["m/mail"])];
    expect([build, { ...build, functions: functions.index }].flatMap((it) => matchesOf(advisories, it))).toMatchObject([
      { status: "affected", matchedBy: "module", reason: expect.stringContaining("matched by module") },
      { status: "uncertain", reason: expect.stringContaining("not been received") },
    ]);
  });

  test.each([
    [{ aliases: ["GHSA-1"] }, {}, []],
    [{}, { aliases: ["GO-1"] }, []],
    [{}, {}, ["GHSA-1"]],
    [{ aliases: ["GHSA-1"], withdrawn: "2026-01-01T00:00:00Z" }, {}, ["GHSA-1"]],
  ])("GitHub's copy of an advisory gives way to Go's own (%#)", (own, copy, expected) => {
    const advisories = [
      { ...advisoryIn("GO-1", "m", ["m/mail"]), ...own },
      { ...advisoryIn("GHSA-1", "m"), ...copy },
    ];
    expect(matchesOf(advisories, build, functions).map(({ id }) => id)).toEqual(expected);
  });
});

describe("RustSec's advisories", () => {
  const program = (settings) => ({ kind: "rust", dependencies: [{ path: "m", version: "0.1.0" }], settings });
  const advisory = (more) => advisoryFor("m", between("0.0.0-0"), more, "crates.io");
  const arm = { target_os: "linux", target_arch: "aarch64" };

  test.each([
    [{ os: [], arch: [] }, arm, 1],
    [{ os: ["windows", "linux"], arch: ["aarch64"] }, arm, 1],
    [{ os: ["windows"] }, arm, 0],
    [{ os: ["linux"], arch: ["x86", "x86_64"] }, arm, 0],
    [{ os: ["windows"] }, {}, 0],
    [{ arch: ["x86"] }, {}, 1],
  ])("one for %j, in a program for %j", (affects, settings, count) => {
    expect(statusOf([advisory({ ecosystem_specific: { affects } })], program(settings))).toHaveLength(count);
  });

  test.each([
    ["unmaintained", "notice", "no"],
    ["notice", "notice", "no"],
    ["unsound", "notice", "no"],
    [null, "affected", "yes"],
  ])("informational: %s is listed as %s", (informational, status, answer) => {
    const advisories = new Advisories([advisory({ database_specific: { informational } })]);
    const result = queryBuild({ build: program(arm) }, { advisories });
    expect([result, isOpen(result)]).toMatchObject([
      { answer, advisories: [{ status, reason: informational }] },
      false,
    ]);
  });

  test("Go's advisories alone do not make a Rust program clean", () => {
    const advisories = new Advisories([advisoryFor("other", between("0"))]);
    expect([program(arm), goBuild("a")].map((build) => queryBuild({ build }, { advisories }))).toMatchObject([
      { answer: "unknown", doubt: "none of the advisories is for crates.io" },
      { answer: "no" },
    ]);
  });
});
