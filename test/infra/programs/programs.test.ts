import { chmodSync, readdirSync, readFileSync } from "node:fs";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { findProgram } from "../../../infra/programs/programs.ts";
import { Scratch } from "../../support/scratch.ts";

let scratch: Scratch;
const find = (name) => findProgram(name, { progress: () => undefined });
function script(name, body) {
  chmodSync(scratch.write(name, `#!/bin/sh\nPATH=/usr/bin:/bin\n${body}\n`), 0o755);
  return scratch.path(name);
}

beforeEach(() => {
  scratch = new Scratch();
  vi.stubEnv("PATH", scratch.path("bin"));
  vi.stubEnv("HALLPASS_TOOLS", scratch.path("tools"));
});
afterEach(() => {
  vi.unstubAllEnvs();
  scratch.remove();
});

test("PATH comes before the tools folder", async () => {
  const installed = script("tools/conda-etcd/bin/etcd", "");
  expect(await find("etcd")).toBe(installed);
  const onPath = script("bin/etcd", "");
  expect(await find("etcd")).toBe(onPath);
});

test("with no package manager, it says how to get the program", async () => {
  await expect(find("nats-server")).rejects.toThrow(
    /Linux: sudo apt-get install nats-server\n {2}macOS: brew install nats-server/,
  );
});

test("an install that fails half-way leaves nothing to be mistaken for the program", async () => {
  script("bin/micromamba", 'mkdir -p "$5/bin"; cp /bin/sh "$5/bin/etcd"; echo disk full >&2; exit 1');
  await expect(find("etcd")).rejects.toThrow("Tried: micromamba etcd: disk full");
  expect(readdirSync(scratch.path("tools"))).toEqual([]);
});

describe("NATS, where there is apt", () => {
  const debianSources = [
    "http://vendor.example/apt/ bookworm",
    "http://mirror.example/debian-security/ bookworm-security",
    "http://mirror.example/debian/ bookworm",
  ];

  /** A package is a script that stands for its program. `labelled` is what apt knows from its lists to be Debian's. */
  function fakeApt({ labelled = [], sources = debianSources, update = "true", program = "true" } = {}) {
    script("bin/dpkg", 'mkdir -p "$3/usr/sbin"; install "$2" "$3/usr/sbin/nats-server"');
    script(
      "bin/apt-get",
      `case "$*" in
        *"Label: Debian") echo "${labelled.join("\n")}" ;;
        *--no-release-info) echo "${sources.join("\n")}" ;;
        *update) cp sources.list ${scratch.path("sources.list")}; ${update} ;;
        *"download nats-server/"*) printf '#!/bin/sh\n%s\n' '${program}' > it.deb ;;
        "download nats-server") echo '#!/bin/sh' > it.deb ;;
      esac`,
    );
  }
  const sourcesUsed = () => readFileSync(scratch.path("sources.list"), "utf8");
  const inFolder = (folder) => scratch.path(`tools/${folder}/usr/sbin/nats-server`);

  test("comes from unstable, through the machine's own mirror and Debian's keyring", async () => {
    fakeApt({ labelled: ["http://cache.example/apt/ bookworm"] });
    expect(await find("nats-server")).toBe(inFolder("debian-nats-server-unstable"));
    expect(sourcesUsed()).toBe(
      "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://cache.example/apt/ unstable main\n",
    );
  });

  test("finds the mirror on a machine that has no package lists", async () => {
    fakeApt();
    await find("nats-server");
    expect(sourcesUsed()).toContain("] http://mirror.example/debian/ unstable main");
  });

  test.each([
    ["apt has no Debian mirror", { sources: ["http://mirror.example/ubuntu/ noble"] }],
    ["the suite cannot be verified", { update: "echo NO_PUBKEY >&2; exit 100" }],
    ["the newer build does not run", { program: "echo GLIBC_2.99 not found >&2; exit 1" }],
  ])("is the machine's own package if %s", async (_, machine) => {
    fakeApt(machine);
    expect(await find("nats-server")).toBe(inFolder("apt-nats-server"));
    expect(readdirSync(scratch.path("tools"))).toEqual(["apt-nats-server"]);
    await expect(find("nats-server-newest")).rejects.toThrow("Tried: ");
  });

  test("the newest and the oldest are never the one on PATH", async () => {
    fakeApt();
    const onPath = script("bin/nats-server", "");
    expect(await find("nats-server")).toBe(onPath);
    expect(await find("nats-server-newest")).toBe(inFolder("debian-nats-server-unstable"));
    expect(await find("nats-server-oldest")).toBe(inFolder("debian-nats-server-bookworm"));
    expect(sourcesUsed()).toContain(" bookworm main");
  });
});
