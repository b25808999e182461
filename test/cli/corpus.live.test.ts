import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { hallpass, outputOf } from "../support/command.ts";
import { corpusFiles, corpusPath, corpusTable, listIn } from "../support/corpus.ts";
import { describeWith } from "../support/needs.ts";
import { Scratch } from "../support/scratch.ts";

const inCorpus = (...args: string[]) => hallpass(args, { cwd: corpusPath(".") });

describeWith(["corpus"], "vendors' files", () => {
  test.each(corpusTable("pairs.tsv"))("$allowlist: $verdict $workload", async (row) => {
    const args = ["check", row.workload, "--allowlist", row.allowlist];
    for (const { status, stdout, stderr } of await Promise.all([inCorpus(...args), inCorpus(...args, "-o", "json")])) {
      expect(status).toBe(row.verdict === "admit" ? 0 : 1);
      for (const word of listIn(row.output_names)) expect(stdout + stderr).toContain(word);
    }
  });

  test("each workload needs the exemptions in the table", async () => {
    const found = (await inCorpus("check", "workloads", "--profile", "autopilot", "-o", "json")).json();
    const expected = corpusTable("workloads.tsv").map((row) => ({
      ...row,
      needs: listIn(row.needs),
      allowed: row.needs === "-",
    }));
    expect(found).toHaveLength(expected.length);
    for (const row of expected) expect(found).toContainEqual(expect.objectContaining(row));
  });

  test("all allowlists are valid, and seven accept any registry", async () => {
    const results = (await inCorpus("verify", "allowlists", "-o", "json")).json();
    expect(results.filter(({ ok }) => ok)).toHaveLength(corpusFiles("allowlists").length);
    expect(results.filter(({ warnings }) => warnings.join().includes("any registry"))).toHaveLength(7);
  });

  test("all synchronizers are valid but the one with a placeholder", async () => {
    const results = (await inCorpus("verify", "synchronizers", "-o", "json")).json();
    expect(results).toHaveLength(corpusFiles("synchronizers").length);
    expect(results.filter(({ ok }) => !ok)).toMatchObject([
      { file: "synchronizers/google-slurm-bucket.yaml", errors: [expect.stringContaining("spec.projectNumber")] },
    ]);
  });

  test("a vendor's allowlist, widened for a newer chart, admits both and keeps its comments", async () => {
    const [before, after] = ["minimal", "default"].map((name) => `pairs/kubescape-${name}.workload.yaml`);
    const { stdout: input } = await inCorpus(
      "generate",
      after,
      "--update",
      "allowlists/kubescape-node-agent-1.40-v2.yaml",
      "--allow-wider",
    );
    expect(await hallpass(["check", before, after, "--allowlist", "-"], { cwd: corpusPath("."), input })).toMatchObject(
      { status: 0 },
    );
    expect(input).toMatch(/^ +# /m);
  });

  test("a new tag of every image is a new version, and pruning leaves what generating anew would", async () => {
    const scratch = new Scratch();
    onTestFinished(() => scratch.remove());
    for (const path of corpusFiles("workloads")) {
      const text = readFileSync(corpusPath(path), "utf8");
      scratch.write(path, text.replace(/^([ -]*image: +["']?[^\s"'@:]+(?::\d+\/[^\s"'@:]+)?)[^\s"']*/gm, "$1:v99"));
    }
    const [bumped, options] = [scratch.path("workloads"), ["--namespace", "tools"]];
    const saved = async (name, ...args) =>
      scratch.write(name, await outputOf(inCorpus("generate", ...args, ...options)));
    const verdicts = async (...paths) =>
      new Set((await inCorpus("diff", ...paths, "-o", "json")).json().map(({ change }) => change));

    const [old, fresh] = await Promise.all([saved("old.yaml", "workloads"), saved("fresh.yaml", bumped)]);
    const both = await saved("both.yaml", bumped, "--update", old);
    const pruned = await saved("pruned.yaml", bumped, "--update", both, "--prune");
    expect(
      await Promise.all([verdicts(old, fresh), verdicts(old, both), verdicts(both, pruned), verdicts(fresh, pruned)]),
    ).toEqual(["new-version", "new-version", "narrower", "none"].map((it) => new Set([it])));
  });
});

describeWith(["corpus"], "Kubernetes' own conformance pods", () => {
  test.each([
    ["baseline", "pass", 15],
    ["baseline", "fail", 34],
    ["restricted", "pass", 23],
    ["restricted", "fail", 76],
  ])("in %s, get the verdict %s", async (profile, verdict, count) => {
    const results = (
      await hallpass(["check", corpusPath(`pod-security/${profile}/${verdict}`), "--profile", profile, "-o", "json"])
    ).json();
    expect(results).toHaveLength(count);
    expect(results.filter(({ allowed }) => allowed !== (verdict === "pass"))).toEqual([]);
  });
});

describeWith(["corpus"], "the default profile", () => {
  test("refuses every conformance pod that baseline does", async () => {
    const results = (await hallpass(["check", corpusPath("pod-security/baseline/fail"), "-o", "json"])).json();
    expect([results.length, results.filter(({ allowed }) => allowed)]).toEqual([34, []]);
  });
});
