import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../../../clients/control/clock.ts";
import { Repository } from "../../../clients/git/repository.ts";
import { gitSettings } from "../../../schemas/config/git.ts";
import { FakeClock } from "../../support/fake-clock.ts";
import { pathsIn, startRepository, textIn, watchGit } from "../../support/git.ts";
import { Scratch } from "../../support/scratch.ts";
import { isRunning } from "../../support/up.ts";

let repo: Awaited<ReturnType<typeof startRepository>>;
let temporary: Scratch;
const clones = () => readdirSync(temporary.root).map((name) => temporary.path(name));
const isFetch = ({ body }) => body.includes("command=fetch");

beforeEach(async () => {
  [repo, temporary] = [await startRepository(), new Scratch()];
  repo.commit({ "t/a.yaml": "1" });
  vi.stubEnv("TMPDIR", temporary.root);
  return () => temporary.remove(vi.unstubAllEnvs());
});

/** No call may take doubt for absence, or answer from the clone. */
async function expectOutage(bucket, reason: string | RegExp) {
  const calls = [bucket.list(), bucket.version("a.yaml"), bucket.read("new.yaml", 9), bucket.startingWith("a")];
  for (const { reason: error } of await Promise.allSettled(calls))
    expect(error).toMatchObject({ code: "unavailable", message: expect.stringMatching(reason) });
}

describe("several workers", () => {
  test("one whose clone is behind gives no old version, and misses no new file", async () => {
    const [ahead, behind] = [repo.open(), repo.open()];
    await behind.list();
    repo.commit({ "t/a.yaml": "2", "t/new.yaml": "" });
    const listed = await ahead.list();
    for (const [path, version] of listed) expect(await behind.version(path)).toBe(version);
  });

  test("a call does not take the answer of a fetch that began before it", async () => {
    const bucket = repo.open();
    let later;
    repo.intercept = (call) => {
      if (!isFetch(call) || later) return;
      repo.commit({ "t/a.yaml": "2" });
      later = textIn(bucket, "t/a.yaml");
    };
    expect([await textIn(bucket, "t/a.yaml"), await later]).toEqual(["1", "2"]);
  });

  test("thousands of files and of calls share one fetch, and a few runs of git", async () => {
    repo.commit(Object.fromEntries(Array.from({ length: 3000 }, (_, at) => [`t/${at}.yaml`, `${at}`])));
    const [bucket, commands] = [repo.open(), watchGit(repo.scratch)];
    const texts = Array.from({ length: 3000 }, (_, at) => `${at}`);
    expect(await Promise.all(texts.map((text) => textIn(bucket, `t/${text}.yaml`)))).toEqual(texts);
    expect(await pathsIn(bucket)).toHaveLength(3001);
    expect([repo.count("fetch"), commands().length]).toEqual([1, 7]);
  });
});

describe("nothing is absent, and all comes back, when", () => {
  const answer = (status, when = (_) => true) => [
    () => (repo.intercept = (call) => (when(call) ? [status] : undefined)),
    () => (repo.intercept = undefined),
  ];
  const { PATH } = process.env;

  test.each([
    ["the server fails", /503/, ...answer(503)],
    ["the repository has gone", /not found/, ...answer(404)],
    ["a login is refused", /Check git.credentials/, ...answer(401)],
    ["only the fetch fails", /git fetch failed/, ...answer(500, isFetch)],
    ["the server says nothing", /no branch or tag main/, ...answer(200)],
    [
      "the branch has gone",
      /no branch or tag main/,
      () => repo.git("branch", "-m", "x"),
      () => repo.git("branch", "-m", "main"),
    ],
    ["the folder has gone", /no folder t\//, () => repo.commit({ t: null }), () => repo.commit({ "t/a.yaml": "2" })],
    ["the folder is a file", /no folder t\//, () => repo.commit({ t: "" }), () => repo.git("reset", "--hard", "HEAD^")],
    ["git is missing", /Install git/, () => vi.stubEnv("PATH", temporary.path("none")), () => vi.stubEnv("PATH", PATH)],
  ])("%s", async (_, reason, fail, mend) => {
    const bucket = repo.open({ ref: "main", folder: "t" });
    await bucket.list();
    repo.commit({ "t/a.yaml": "2" });
    fail();
    await expectOutage(bucket, reason);
    mend();
    await bucket.poll();
    expect(await textIn(bucket, "a.yaml")).toBe("2");
    expect(clones()).toHaveLength(1);
  });

  test("there is nowhere to write", async () => {
    const bucket = repo.open();
    vi.stubEnv("TMPDIR", temporary.path("none"));
    await expectOutage(bucket, "Set TMPDIR");
    vi.stubEnv("TMPDIR", temporary.root);
    await bucket.poll();
    expect(await pathsIn(bucket)).toEqual(["t/a.yaml"]);
  });

  test("a fetch hangs, and is killed with its children", async () => {
    const clock = new FakeClock();
    const bucket = repo.open({ timeout: "1m" }, clock);
    repo.intercept = (call) => (isFetch(call) ? new Promise(() => undefined) : undefined);
    const outage = expectOutage(bucket, "still running");
    const polled = expect(bucket.poll()).rejects.toThrow("did not finish in 60 s");
    await expect.poll(() => repo.count("fetch")).toBe(1);
    const pids = String(execFileSync("pgrep", ["-f", repo.url]))
      .trim()
      .split("\n")
      .map(Number);
    expect(pids.length).toBeGreaterThan(1);
    await clock.advance(60_000);
    await Promise.all([outage, polled]);
    await expect.poll(() => pids.filter(isRunning)).toEqual([]);
    repo.intercept = undefined;
    await clock.advance(5000);
    expect(await pathsIn(bucket)).toEqual(["t/a.yaml"]);
  });

  test("the server hangs, which costs its callers 10 s once", async () => {
    const clock = new FakeClock();
    const bucket = repo.open({}, clock);
    const reason = "ls-remote did not finish in 10 s. Check the Git server";
    repo.intercept = () => new Promise(() => undefined);
    const first = expectOutage(bucket, reason);
    await expect.poll(() => repo.seen.length).toBe(1);
    const queued = expectOutage(bucket, reason);
    await clock.advance(10_000);
    await Promise.all([first, queued]);
    await expectOutage(bucket, reason);

    await expect.poll(() => repo.seen.length).toBe(2);
    repo.intercept = undefined;
    const polled = bucket.poll();
    await clock.advance(10_000);
    await polled;
    expect(await textIn(bucket, "t/a.yaml")).toBe("1");
  });

  test("a fetch is slow, and goes on without its callers", async () => {
    const clock = new FakeClock();
    const bucket = repo.open({}, clock);
    let release;
    repo.intercept = (call) => (isFetch(call) ? new Promise((resolve) => (release = resolve)) : undefined);
    const outage = expectOutage(bucket, "still running");
    await expect.poll(() => repo.count("fetch")).toBe(1);
    await clock.advance(15_000);
    await outage;
    release();
    await bucket.poll();
    expect([await textIn(bucket, "t/a.yaml"), repo.count("fetch")]).toEqual(["1", 1]);
  });
});

describe("a clone", () => {
  const damages = {
    deleted: (clone) => rmSync(clone, { recursive: true }),
    emptied: (clone) => rmSync(`${clone}/objects/pack`, { recursive: true }),
    "left with a lock": (clone) => writeFileSync(`${clone}/refs/hallpass/tip.lock`, ""),
    "given a broken config": (clone) => writeFileSync(`${clone}/config`, "["),
    corrupt(clone) {
      for (const name of readdirSync(`${clone}/objects/pack`).filter((it) => it.endsWith(".pack"))) {
        const pack = `${clone}/objects/pack/${name}`;
        chmodSync(pack, 0o600);
        writeFileSync(pack, readFileSync(pack).fill(0, 12, readFileSync(pack).length - 20));
      }
    },
  };

  test.each(Object.entries(damages))("that is %s is replaced, by a read or by a fetch", async (_, damage) => {
    const bucket = repo.open();
    await bucket.list();
    damage(clones()[0]);
    expect(await textIn(bucket, "t/a.yaml")).toBe("1");
    damage(clones()[0]);
    repo.commit({ "t/b.yaml": "2" });
    expect(await pathsIn(bucket)).toEqual(["t/a.yaml", "t/b.yaml"]);
    expect(clones()).toHaveLength(1);
  });

  const packet = (text) => `${(text.length + 4).toString(16).padStart(4, "0")}${text}`;

  test.each([
    ["the server fails", [503], 1],
    ["the login is refused", [401], 1],
    ["the pack is cut short", [200, `${packet("packfile\n")}${packet("\x01PACK")}0100\x01`], 1],
    ["the reason is unknown, and a new clone fails too", [200, packet("ERR busy")], 2],
  ])("outlives a fetch in which %s", async (_, reply, fetches) => {
    const bucket = repo.open();
    await bucket.list();
    const before = clones();
    repo.commit({ "t/a.yaml": "2" });
    repo.intercept = (call) => (isFetch(call) ? reply : undefined);
    await expectOutage(bucket, "git fetch failed");
    expect([clones(), repo.count("fetch")]).toEqual([before, 1 + fetches]);
    repo.intercept = undefined;
    await bucket.poll();
    expect([await textIn(bucket, "t/a.yaml"), clones()]).toEqual(["2", before]);
  });

  test("outlives a fetch that times out", async () => {
    const clock = new FakeClock();
    const bucket = repo.open({}, clock);
    await bucket.list();
    const before = clones();
    repo.commit({ "t/a.yaml": "2" });
    repo.intercept = (call) => (isFetch(call) ? new Promise(() => undefined) : undefined);
    const polled = expect(bucket.poll()).rejects.toThrow("did not finish in 120 s");
    await expect.poll(() => repo.count("fetch")).toBe(2);
    await clock.advance(120_000);
    await polled;
    repo.intercept = undefined;
    await bucket.poll();
    expect(clones()).toEqual(before);
  });

  test("over the limit is removed, and not fetched again until the ref moves", async () => {
    const repository = new Repository(gitSettings.parse({ url: repo.url }), systemClock, 100_000);
    onTestFinished(() => repository.close());
    repo.commit({ big: randomBytes(200_000) });
    for (const _ of [1, 2]) await expect(repository.update()).rejects.toThrow("over the limit of 98 KiB");
    expect([clones(), repo.count("fetch")]).toEqual([[], 1]);
    repo.git("reset", "--hard", "HEAD^");
    expect((await repository.update()).id).toBe(repo.git("rev-parse", "HEAD"));
  });

  test("goes when its bucket closes, which ends a call that hangs", async () => {
    const bucket = repo.open();
    await bucket.list();
    repo.intercept = () => new Promise(() => void bucket.close());
    await expectOutage(bucket, "stopping");
    await expect.poll(clones).toEqual([]);
  });

  test("that a killed process left is swept away, and a running one's is not", async () => {
    const ended = String(execFileSync("sh", ["-c", "echo $$"])).trim();
    const left = [ended, process.pid].map((pid) => temporary.write(`hallpass-git-${pid}-a/HEAD`, ""));
    const script = 'import("./clients/git/scratch.ts").then((it) => (it.default ?? it).makeScratch())';
    execFileSync(process.execPath, ["--import=tsx", "--eval", script]);
    expect(left.map(existsSync)).toEqual([false, true]);
    expect(clones().filter((it) => it.includes("hallpass-git-"))).toHaveLength(1);
  });
});
