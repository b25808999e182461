import {
  appendFileSync,
  mkdirSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { setImmediate } from "node:timers/promises";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { FolderBucket } from "../../clients/buckets/folder.ts";
import { Scratch } from "../support/scratch.ts";

let scratch: Scratch;
let bucket: FolderBucket;
beforeEach(() => {
  scratch = new Scratch();
  scratch.write("bucket/dir/a.yaml", "one");
  bucket = new FolderBucket(scratch.path("bucket"));
});
afterEach(() => scratch.remove());

test("read, version and list agree, and the version follows the content", async () => {
  const { bytes, version } = await bucket.read("dir/a.yaml", 10);
  expect([String(bytes), await bucket.version("dir/a.yaml"), await bucket.list()]).toEqual([
    "one",
    version,
    new Map([["dir/a.yaml", version]]),
  ]);
  scratch.write("bucket/dir/a.yaml", "two");
  expect(await bucket.version("dir/a.yaml")).not.toBe(version);
});

test("a listing by the start of a name has only the files of that folder, and needs the folder to be there", async () => {
  for (const name of ["dir/a.yaml.1", "dir/a.yaml.d/2", "dir/b.yaml", "a.yaml"]) scratch.write(`bucket/${name}`, "");
  const all = await bucket.list();
  const pick = (...paths) => new Map(paths.map((path) => [path, all.get(path)]));
  expect(await bucket.startingWith("dir/a.yaml")).toEqual(pick("dir/a.yaml", "dir/a.yaml.1"));
  expect([await bucket.startingWith("a"), await bucket.startingWith("none/a")]).toEqual([pick("a.yaml"), pick()]);
  scratch.write("outside.yaml", "");
  expect(await bucket.startingWith("../outside")).toEqual(pick());
  await expect(new FolderBucket(scratch.path("none")).startingWith("a")).rejects.toThrow("does not exist");
});

test("such a listing sees a file that comes to a folder that had long been still", async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000 });
  onTestFinished(() => void vi.useRealTimers());
  utimesSync(scratch.path("bucket/dir"), 0, 0);
  expect((await bucket.startingWith("dir/a")).size).toBe(1);
  scratch.write("bucket/dir/a.yaml.1", "");
  expect((await bucket.startingWith("dir/a")).size).toBe(2);
});

test("a large file is cut just past the limit", async () => {
  expect(String((await bucket.read("dir/a.yaml", 1)).bytes)).toBe("on");
});

test("nothing outside the folder, and nothing hidden, is part of it", async () => {
  scratch.write("bucket-2/secret.yaml", "secret");
  scratch.write("bucket/.#a.yaml", "editor");
  symlinkSync(scratch.path("bucket-2/secret.yaml"), scratch.path("bucket/link.yaml"));
  symlinkSync(scratch.path("bucket-2"), scratch.path("bucket/linked"));
  symlinkSync(".", scratch.path("bucket/dir/loop"));
  mkdirSync(scratch.path("bucket/folder.yaml"));
  scratch.write("bucket/lost+found/a.yaml", "recovered");

  for (const path of [
    "../bucket-2/secret.yaml",
    "link.yaml",
    "linked/secret.yaml",
    ".#a.yaml",
    "folder.yaml",
    "dir//a.yaml",
    "a\0.yaml",
  ]) {
    expect(await bucket.read(path, 10), path).toBeUndefined();
  }
  expect([...(await bucket.list()).keys()]).toEqual(["dir/a.yaml"]);
});

test("a link that stays inside is followed, as in a mounted ConfigMap", async () => {
  scratch.write("bucket/..data/b.yaml", "linked");
  symlinkSync("..data/b.yaml", scratch.path("bucket/b.yaml"));
  expect(String((await bucket.read("b.yaml", 10)).bytes)).toBe("linked");
});

test("a missing folder is an outage, and not a deletion", async () => {
  rmSync(scratch.path("bucket"), { recursive: true });
  for (const attempt of [() => bucket.read("dir/a.yaml", 1), () => bucket.version("dir/a.yaml"), () => bucket.list()]) {
    await expect(attempt()).rejects.toThrow("does not exist");
  }
});

test("a file that is written in steps is read whole", async () => {
  const path = scratch.write("bucket/steps.yaml", "first");
  // However long the first step took, the read begins just after it.
  const clock = vi.spyOn(Date, "now").mockReturnValue(statSync(path).ctimeMs);
  onTestFinished(() => clock.mockRestore());
  setTimeout(() => appendFileSync(path, " second"), 20);
  expect(String((await bucket.read("steps.yaml", 100)).bytes)).toBe("first second");
});

test("the watcher reports new folders, renames over a file and deletions, but no temporary file", async () => {
  const [seen, stop] = [new Set<string>(), new AbortController()];
  await bucket.watch({ onChange: (path) => seen.add(path), onError: (error) => seen.add(String(error)) }, stop.signal);
  async function expectReport(change, path) {
    seen.clear();
    change();
    await expect.poll(() => [...seen], { timeout: 10_000 }).toEqual([path]);
  }

  await expectReport(() => scratch.write("bucket/new/deep/b.yaml", "b"), "new/deep/b.yaml");
  await expectReport(
    () => renameSync(scratch.write("bucket/dir/.a.yaml.tmp", "two"), scratch.path("bucket/dir/a.yaml")),
    "dir/a.yaml",
  );
  await expectReport(() => rmSync(scratch.path("bucket/new"), { recursive: true }), "new/deep/b.yaml");
  stop.abort();
});

test("a listing ends when it has enough, and fails if the folder is replaced meanwhile", async () => {
  scratch.write("bucket/dir/b.yaml", "two");
  expect((await bucket.list(() => true)).size).toBe(1);
  const replaced = bucket.list(() => {
    renameSync(scratch.path("bucket"), scratch.path("away"));
    mkdirSync(scratch.path("bucket"));
    return false;
  });
  await expect(replaced).rejects.toThrow("was replaced");
});

test("a folder keeps its identity while files come and go, and one made in its place has another", async () => {
  const first = await bucket.identity();
  rmSync(scratch.path("bucket/dir"), { recursive: true });
  expect(await bucket.identity()).toBe(first);
  renameSync(scratch.path("bucket"), scratch.path("away"));
  mkdirSync(scratch.path("bucket"));
  expect(await bucket.identity()).not.toBe(first);
});

async function watching(folder = "bucket") {
  const [seen, errors, stop] = [new Set<string>(), [], new AbortController()];
  onTestFinished(() => stop.abort());
  const listener = { onChange: (path) => seen.add(path), onError: (error) => errors.push(error.message) };
  await new FolderBucket(scratch.path(folder)).watch(listener, stop.signal);
  async function expectReport(change, ...paths) {
    seen.clear();
    await change();
    await expect.poll(() => [...seen].sort(), { timeout: 10_000 }).toEqual(paths.sort());
  }
  return { errors, expectReport };
}

test("the watch follows a swap for an empty folder, and the original's return", async () => {
  const { expectReport } = await watching();
  await expectReport(() => {
    renameSync(scratch.path("bucket"), scratch.path("away"));
    mkdirSync(scratch.path("bucket"));
  }, "dir/a.yaml");
  await expectReport(() => scratch.write("bucket/b.yaml", "b"), "b.yaml");
  await expectReport(
    () => {
      rmSync(scratch.path("bucket"), { recursive: true });
      renameSync(scratch.path("away"), scratch.path("bucket"));
    },
    "b.yaml",
    "dir/a.yaml",
  );
  await expectReport(() => scratch.write("bucket/dir/a.yaml", "two"), "dir/a.yaml");
});

test("the watch follows a folder that is deleted and made anew, at once or later", async () => {
  const { errors, expectReport } = await watching();
  await expectReport(
    () => {
      rmSync(scratch.path("bucket"), { recursive: true });
      scratch.write("bucket/b.yaml", "b");
    },
    "b.yaml",
    "dir/a.yaml",
  );
  // A look that is still under way may see the file go before it sees the folder go.
  await expectReport(
    async () => {
      rmSync(scratch.path("bucket"), { recursive: true });
      await expect.poll(() => errors, { timeout: 10_000 }).toEqual([expect.stringContaining("does not exist")]);
      scratch.write("bucket/c.yaml", "c");
    },
    "b.yaml",
    "c.yaml",
  );
});

test("the watch follows a link that is pointed elsewhere, as git-sync does", async () => {
  symlinkSync("bucket", scratch.path("current"));
  scratch.write("next/dir/b.yaml", "b");
  const { expectReport } = await watching("current/dir");
  await expectReport(
    () => {
      symlinkSync("next", scratch.path("new"));
      renameSync(scratch.path("new"), scratch.path("current"));
    },
    "a.yaml",
    "b.yaml",
  );
  await expectReport(() => scratch.write("next/dir/c.yaml", "c"), "c.yaml");
});

test("the watch follows a mounted ConfigMap", async () => {
  for (const version of ["1", "2"]) scratch.write(`bucket/..${version}/b.yaml`, version);
  symlinkSync("..1", scratch.path("bucket/..data"));
  symlinkSync("..data/b.yaml", scratch.path("bucket/b.yaml"));
  const { expectReport } = await watching();
  await expectReport(() => {
    symlinkSync("..2", scratch.path("bucket/..data_tmp"));
    renameSync(scratch.path("bucket/..data_tmp"), scratch.path("bucket/..data"));
  }, "b.yaml");
});

test("the watch waits for a folder that is missing at the start", async () => {
  const { errors, expectReport } = await watching("late/folder");
  await expectReport(() => scratch.write("late/folder/a.yaml", "a"), "a.yaml");
  expect(errors).toEqual([expect.stringContaining("does not exist")]);
});

test("the watch misses no file that arrives while it finds the file's new folder", async () => {
  const { expectReport } = await watching();
  const paths = Array.from({ length: 200 }, (_, at) => `new-${at}/a.yaml`);
  await expectReport(
    async () => {
      for (const [at, path] of paths.entries()) {
        mkdirSync(scratch.path(`bucket/new-${at}`));
        for (let turn = 0; turn < at; turn++) await setImmediate();
        writeFileSync(scratch.path(`bucket/${path}`), "a");
      }
    },
    ...paths,
  );
});

test("the watch tells of a file that went with its folder just after it came", async () => {
  const { expectReport } = await watching();
  await expectReport(
    () => {
      scratch.write("bucket/b.yaml", "b");
      renameSync(scratch.path("bucket"), scratch.path("away"));
      mkdirSync(scratch.path("bucket"));
    },
    "b.yaml",
    "dir/a.yaml",
  );
});
