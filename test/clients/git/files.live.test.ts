import { writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { withSignatures } from "../../../functions/verify/signed-bucket.ts";
import { commitOf, pathsIn, startRepository, textIn } from "../../support/git.ts";
import { randomFrom } from "../../support/random.ts";

describe("a ref", () => {
  test("is the default branch, a branch, a tag of either kind, or a commit", async () => {
    const repo = await startRepository();
    const first = repo.commit({ "a.yaml": "first" });
    repo.git("tag", "light");
    repo.commit({ "a.yaml": "second" });
    repo.git("tag", "--annotate", "--message=v2", "v2");
    repo.git("checkout", "-b", "team/main");
    repo.commit({ "a.yaml": "team" });
    repo.git("checkout", "-b", "trunk");
    repo.commit({ "a.yaml": "trunk" });

    const refs = [undefined, "main", "team/main", "light", "v2", "refs/tags/v2", first];
    const texts = await Promise.all(refs.map((ref) => textIn(repo.open({ ref }), "a.yaml")));
    expect(texts).toEqual(["trunk", "second", "team", "first", "second", "second", "first"]);
    expect(await commitOf(repo.open({ ref: "v2" }), "a.yaml")).toBe(repo.git("rev-parse", "main"));
  });

  test("that a tag comes to share with a branch is refused until it is spelled out", async () => {
    const repo = await startRepository();
    repo.git("tag", "other", repo.commit({ "a.yaml": "tag" }));
    repo.commit({ "a.yaml": "branch" });
    const bucket = repo.open({ ref: "main" });
    expect(await textIn(bucket, "a.yaml")).toBe("branch");
    repo.git("tag", "main", "other");
    await expect(bucket.list()).rejects.toThrow("write refs/heads/main or refs/tags/main");
    expect(await textIn(repo.open({ ref: "refs/heads/main" }), "a.yaml")).toBe("branch");
  });

  test("may be in a repository that uses SHA-256, is shallow, or is on this machine", async () => {
    const repo = await startRepository(undefined, "--object-format=sha256");
    repo.commit({ "a.yaml": "1" });
    const commit = repo.commit({ "a.yaml": "2" });
    repo.git("clone", "--depth=1", `file://${repo.folder}`, "../shallow");
    for (const url of [repo.url, `file://${repo.scratch.path("shallow")}`])
      expect(await commitOf(repo.open({ url }), "a.yaml")).toBe(commit);
  });
});

describe("a file's version", () => {
  test("is the commit that last changed it", async () => {
    const repo = await startRepository();
    const first = repo.commit({ "team/a.yaml": "1", "team/b.yaml": "1" });
    const bucket = repo.open({ folder: "team" });
    const before = await bucket.list();
    const second = repo.commit({ "team/b.yaml": "2", "README.md": "" });
    expect([await commitOf(bucket, "a.yaml"), await commitOf(bucket, "b.yaml")]).toEqual([first, second]);
    expect(await bucket.version("a.yaml")).toBe(before.get("a.yaml"));
    expect((await bucket.read("b.yaml", 9)).version).toBe((await bucket.list()).get("b.yaml"));
  });

  test("is the same for a worker that missed a change and its revert", async () => {
    const repo = await startRepository();
    repo.commit({ "a.yaml": "1" });
    const old = repo.open();
    await old.list();
    repo.commit({ "a.yaml": "2" });
    const revert = repo.commit({ "a.yaml": "1" });
    expect([await commitOf(old, "a.yaml"), await commitOf(repo.open(), "a.yaml")]).toEqual([revert, revert]);
  });

  test("follows a forced push, backwards too", async () => {
    const repo = await startRepository();
    const first = repo.commit({ "a.yaml": "1" });
    const bucket = repo.open();
    repo.commit({ "a.yaml": "2", "b.yaml": "2" });
    await bucket.list();
    repo.git("reset", "--hard", first);
    expect([await commitOf(bucket, "a.yaml"), await bucket.version("b.yaml")]).toEqual([first, undefined]);
    const rewritten = repo.commit({ "a.yaml": "3" });
    expect([await commitOf(bucket, "a.yaml"), await textIn(bucket, "a.yaml")]).toEqual([rewritten, "3"]);
  });

  test("is what git log gives, through merges that keep, drop or rewrite a change", async () => {
    const [repo, random, names] = [await startRepository(), randomFrom(7), ["a.yaml", "b.yaml", "d/c.yaml"]];
    repo.commit(Object.fromEntries(names.map((name) => [name, "0"])));
    repo.git("branch", "side");
    const bucket = repo.open({ ref: "main" });
    for (let round = 1; round <= 15; round++) {
      const [from, into] = random.oneOf([
        ["side", "main"],
        ["main", "side"],
      ]);
      for (const branch of [from, into]) {
        repo.git("checkout", branch);
        repo.commit({ [random.oneOf(names)]: `${branch} ${round}` });
      }
      repo.git("merge", "--no-commit", "--no-ff", random.oneOf(["-Xours", "-Xtheirs", "-sours"]), from);
      repo.commit(random.oneOf([{}, {}, { [random.oneOf(names)]: `merge ${round}` }]));
      for (const name of names)
        expect(await commitOf(bucket, name)).toBe(repo.git("log", "-1", "--format=%H", "main", "--", name));
    }
    expect(await bucket.list()).toEqual(await repo.open({ ref: "main" }).list());
  });

  test("changes with its signature, in a signed source", async () => {
    const repo = await startRepository();
    const commit = repo.commit({ "a.yaml": "1", "a.yaml.sigstore.json": "s", "a.yamlx": "", "b.yaml": "" });
    const bucket = withSignatures(repo.open());
    const file = await bucket.read("a.yaml", 9);
    expect(file).toMatchObject({ versionId: commit, signatures: [{ name: "a.yaml.sigstore.json" }] });
    expect([await bucket.version("a.yaml"), (await bucket.list()).get("a.yaml")]).toEqual([file.version, file.version]);
    repo.commit({ "a.yaml.sigstore.json": "t" });
    expect(await bucket.version("a.yaml")).not.toBe(file.version);
  });
});

describe("a folder", () => {
  test("has files of any name, and neither hidden ones, submodules nor its neighbours'", async () => {
    const repo = await startRepository();
    const odd = [
      '"q".yaml',
      "-x.yaml",
      ":(top)*.yaml",
      "a b.yaml",
      "f".repeat(40),
      "line\nbreak.yaml",
      "été/日本.yaml",
    ];
    const hidden = [".github/ci.yaml", "d/.a.yaml", "../t*x/a.yaml", "../tx/a.yaml"];
    const first = repo.commit(Object.fromEntries([...odd, ...hidden].map((name) => [`t*/${name}`, name])));
    writeFileSync(Buffer.from(`${repo.folder}/t*/\xff.yaml`, "latin1"), "");
    repo.git("add", "--all");
    repo.git("update-index", "--add", "--cacheinfo", `160000,${first},t*/module.yaml`);
    repo.git("commit", "--message=More");

    const bucket = repo.open({ folder: "./t*/" });
    expect(await pathsIn(bucket)).toEqual(odd);
    for (const name of odd) expect(await textIn(bucket, name)).toBe(name);
    for (const name of [...hidden, "module.yaml", "été"]) expect(await bucket.read(name, 9)).toBeUndefined();
  });

  test("follows only the links that stay inside it", async () => {
    const repo = await startRepository();
    const links = {
      "same.yaml": "v1/a.yaml",
      current: "v1",
      "v1/up.yaml": "../.hidden",
      "out.yaml": "../outside.yaml",
      "absolute.yaml": `${repo.folder}/outside.yaml`,
      "circle.yaml": "circle.yaml",
      "nowhere.yaml": "missing",
      "v2/parent": "..",
    };
    repo.commit({ "outside.yaml": "", "t/v1/a.yaml": "1", "t/v2/a.yaml": "2", "t/.hidden": "h" });
    repo.commit(Object.fromEntries(Object.entries(links).map(([path, link]) => [`t/${path}`, { link }])));
    const bucket = repo.open({ folder: "t" });
    expect((await pathsIn(bucket)).join(" ")).toBe(
      "current/a.yaml current/up.yaml same.yaml v1/a.yaml v1/up.yaml v2/a.yaml",
    );

    const edited = repo.commit({ "t/v1/a.yaml": "edited" });
    const moved = repo.commit({ "t/current": { link: "v2" } });
    expect([await textIn(bucket, "same.yaml"), await commitOf(bucket, "same.yaml")]).toEqual(["edited", edited]);
    expect([await textIn(bucket, "current/a.yaml"), await commitOf(bucket, "current/a.yaml")]).toEqual(["2", moved]);
  });

  test("passes over a path that is too long, in the tree and in the history", async () => {
    const repo = await startRepository();
    const first = repo.commit({ "a.yaml": "1", "z.yaml": "2" });
    const blob = repo.git("rev-parse", "HEAD:a.yaml");
    // The longer one spans several chunks of git's output.
    for (const length of [5000, 100_000])
      repo.git("update-index", "--add", "--cacheinfo", `100644,${blob},${"m".repeat(length)}.yaml`);
    repo.git("commit", "--message=Add long paths");
    const bucket = repo.open();
    expect(await pathsIn(bucket)).toEqual(["a.yaml", "z.yaml"]);
    repo.git("read-tree", first);
    repo.git("commit", "--message=Remove them");
    expect([await pathsIn(bucket), await commitOf(bucket, "z.yaml")]).toEqual([["a.yaml", "z.yaml"], first]);
  });

  test("whose links multiply its names is refused", async () => {
    const repo = await startRepository();
    const levels = Array.from({ length: 30 }, (_, at) =>
      ["x", "y"].map((it) => [`${at}/${it}`, { link: `../${at + 1}` }]),
    );
    repo.commit(Object.fromEntries(levels.flat()));
    await expect(repo.open().list()).rejects.toThrow("more than 100000 files");
  });

  test("gives a file's bytes as they were committed, cut one past the limit", async () => {
    const repo = await startRepository();
    const pointer = "version https://git-lfs.github.com/spec/v1\n";
    repo.commit({ "big.yaml": Buffer.alloc(5_000_000), "lfs.yaml": pointer, "id.yaml": "$Id$\n" });
    repo.commit({ ".gitattributes": "lfs.yaml filter=lfs\nid.yaml ident eol=crlf export-ignore" });
    const bucket = repo.open();
    expect((await bucket.read("big.yaml", 100)).bytes).toHaveLength(101);
    expect([await textIn(bucket, "lfs.yaml"), await textIn(bucket, "id.yaml")]).toEqual([pointer, "$Id$\n"]);
    expect(repo.count("fetch")).toBe(1);
  });
});
