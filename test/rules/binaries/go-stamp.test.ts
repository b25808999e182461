import { expect, test } from "vitest";
import { readGoModules } from "../../../rules/binaries/go-modules.ts";

const untagged = "v0.0.0-20260101000000-0123456789ab";

/** Go quotes a setting that has a space. */
function buildWith(flags: string, version = "(devel)", path = "a.com/meter") {
  const lines = [
    `mod\t${path}\t${version}`,
    "dep\ta.com/meter/client\tv1.0.0",
    "dep\tb.com/lib\tv1.0.0",
    "dep\ta.com/base\tv0.0.0",
    "=>\t./staging/base\t(devel)",
    "dep\tb.com/local\tv0.0.0",
    "=>\t../local\t(devel)",
    `build\t-ldflags=${/\s/.test(flags) ? JSON.stringify(flags) : flags}`,
  ];
  return readGoModules(lines.join("\n"));
}

test.each([
  ["-X main.version=1.8.0", "v1.8.0"],
  ["-X=main.Version=v1.8.0", "v1.8.0"],
  ["-s -w\n\t--X 'main.version=1.8.0 (from a branch)' -X main.commit=abc", "v1.8.0"],
  ['-X "a.com/meter/pkg/version.GitVersion=v1.8.0+vendor.1"', "v1.8.0"],
  ["-X a.com/meter/internal/buildinfo.Tag=1.8", "v1.8.0"],
  ["-X a.com/meter/cmd/tool.meterVersion=1.8.0", "v1.8.0"],
  ["-X a.com/meter.Version=1.8.0-RC.2", "v1.8.0-rc.2"],
  ["-X main.version=v1.8.0-5-gabcdef0-dirty", "v1.8.0"],
  ["-X main.version=1.8.0-eks-1", "v1.8.0-variant"],
  ["-X main.version=1.8.0-next", "v1.8.0-variant"],
  ["-X main.version=1.8.0-rcx", "v1.8.0-variant"],
  ["-X main.version=1.8.0-alpha.0.123+abc", "v1.8.0-alpha.0.123"],
  ["-X main.version=1.8.0-rc1-5-gabc", "v1.8.0-rc1"],
  ["-X main.version=1.7.0 -X main.version=1.8.0", "v1.8.0"],
  ["-X main.version=1.8.0 -X a.com/meter/config.Version=3.0.0 -X a.com/base/version.Version=4.0.0", "v1.8.0"],
  ["-X a.com/base/version.gitVersion=v1.8.0", "v1.8.0"],
  ["-X github.com/prometheus/common/version.Version=2.50.1", "v2.50.1"],
])("%j is %s", (flags, version) => {
  expect(buildWith(flags).module).toEqual({ path: "a.com/meter", version, stamped: true });
});

test.each([
  "-X main.goVersion=1.22.0 -X main.apiVersion=1.0.0 -X main.minVersion=1.0.0",
  "-X a.com/meter/kubernetes.Version=1.30.0",
  "-X a.com/meter/client/version.Version=1.0.0",
  "-X b.com/local/version.Version=1.0.0",
  "-X b.com/lib/version.Version=1.0.0",
  "-X main.version=1.8.0 -X a.com/meter/version.Version=1.9.0",
  "-X main.version=dev -X a.com/base/version.Version=4.0.0",
  "-X main.version=0.0.0-master",
  "-X main.version=10.0.0.7",
  "-X main.version=1234567",
  "-extldflags '-X main.version=1.8.0'",
])("%j gives no version", (flags) => {
  expect(buildWith(flags).module).toEqual({ path: "a.com/meter", version: "(devel)" });
});

test.each([
  [untagged, "v1.8.0"],
  [`${untagged}+dirty`, "v1.8.0"],
  ["v1.7.1-0.20260101000000-0123456789ab", "v1.8.0"],
  ["v1.8.1-0.20260101000000-0123456789ab", "v1.8.1-0.20260101000000-0123456789ab"],
  ["v1.7.0", "v1.7.0"],
])("where Go recorded %s, a flag for 1.8.0 makes it %s", (recorded, version) => {
  expect(buildWith("-X main.version=1.8.0", recorded).module.version).toBe(version);
});

test("a version below the one in the module's path is not the module's", () => {
  const versionFor = (flag) => buildWith(`-X main.version=${flag}`, "(devel)", "a.com/meter/v2").module.version;
  expect(["1.8.0", "2.8.0"].map(versionFor)).toEqual(["(devel)", "v2.8.0"]);
});

test("nothing of the flags is told but the version's numbers", () => {
  const build = buildWith("-X main.version=1.8.0-hunter2+hunter2 -X main.token=hunter2");
  expect([build.module.version, JSON.stringify(build).includes("hunter2")]).toEqual(["v1.8.0-variant", false]);
});

test("very many variables give no version", () => {
  const flags = (count) => Array.from({ length: count }, (_, at) => `-X a.com/meter/${at}/version.Version=1.8.0`);
  expect([50, 51].map((count) => buildWith(flags(count).join(" ")).module.version)).toEqual(["v1.8.0", "(devel)"]);
});
