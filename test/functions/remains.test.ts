import { expect, test } from "vitest";
import { maxWaitMs, Remains, restMs, sampleSize } from "../../functions/verify/remains.ts";
import { FakeClock } from "../support/fake-clock.ts";

function source(count: number) {
  const paths = Array.from({ length: count }, (_, at) => `${at}.yaml`);
  const [clock, files, listings] = [new FakeClock(), new Set(paths), []];
  async function list(isEnough) {
    const listed = new Map();
    for (const path of files) if (listed.set(path, "v") && isEnough(path)) break;
    listings.push(listed.size);
    return listed;
  }
  const remains = new Remains({ list }, clock);
  function remove(path, revision = 1) {
    files.delete(path);
    return remains.areAnyLeft({ path, revision }, revision);
  }
  const after = (ms, answer) => clock.advance(ms).then(() => Promise.race([answer, "no answer"]));
  return { clock, paths, files, listings, remove, after };
}

test("a lone deletion from a large source reads only the start of it", async () => {
  const it = source(5000);
  expect(await it.after(restMs, it.remove("7.yaml"))).toBe(true);
  expect(it.listings).toEqual([sampleSize, sampleSize]);
});

test("what a new volume or a checkout has does not count as a file", async () => {
  const it = source(1);
  const probe = `hallpass-doctor-${"0".repeat(36)}.yaml`;
  for (const path of ["README.md", ".ci/a.yaml", "lost+found/a.yaml", "0.yaml.sigstore.json", probe])
    it.files.add(path);
  expect(await it.remove("0.yaml")).toBe(false);
});

test.each([1, 32])("thousands of deletions, judged %i at a time, share a few listings", async (width) => {
  const it = source(5000);
  const gone = it.paths.slice(0, 3200);
  for (const path of gone) it.files.delete(path);
  for (let at = 0; at < gone.length; at += width) {
    const answers = Promise.all(gone.slice(at, at + width).map((path) => it.remove(path)));
    expect(await it.after(at < 2 * width ? 2 * restMs : 0, answers)).toEqual(Array(width).fill(true));
  }
  expect(it.listings.length).toBeLessThanOrEqual(4);
});

test("the first file of a slow emptying waits for the last", async () => {
  const it = source(20);
  const answers = [];
  for (const path of it.paths) {
    answers.push(it.remove(path));
    await it.clock.advance(restMs / 2);
  }
  expect(await it.after(restMs, Promise.all(answers))).toEqual(Array(20).fill(false));
});

test("a source that never stops losing files does not put an answer off for ever", async () => {
  const it = source(5000);
  const answer = it.remove("0.yaml");
  for (let at = 1; at <= maxWaitMs / 100; at++) {
    it.files.delete(`${at}.yaml`);
    await it.clock.advance(100);
  }
  expect(await it.after(0, answer)).toBe(true);
});

test("an earlier listing answers neither for a file that it had, nor for one that came after it", async () => {
  for (const [path, revision] of [
    ["1.yaml", 1],
    ["later.yaml", 2],
  ]) {
    const it = source(2);
    expect(await it.after(restMs, it.remove("0.yaml"))).toBe(true);
    it.files.clear();
    expect(await it.remove(path, revision)).toBe(false);
  }
});
