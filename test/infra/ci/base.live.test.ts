import { rmSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { serve } from "../../support/http.ts";
import { describeWith } from "../../support/needs.ts";
import { allowlist, yaml } from "../../support/objects.ts";
import { narrow, project, wide, widening } from "../../support/pull-request/files.ts";
import { PullRequest } from "../../support/pull-request/repository.ts";
import { onGithub, onGitlab } from "../../support/pull-request/runners.ts";

const saying = (status, words) => ({ status, comment: expect.stringContaining(words) });
const widened = saying(1, "1 allowlist, 1 `wider`");

describeWith(["helm"], "what a pull request is compared with", () => {
  /** The widening is not in the last commit, and the target has gained an allowlist since the branch left it. */
  function diverged() {
    const pull = new PullRequest(project, widening);
    pull.push("change", { README: "later" });
    pull.push("main", { "allowlists/other.yaml": yaml(allowlist({ name: "other" })) });
    return pull;
  }

  test.for([
    ["merge", 1, "2 allowlists, 1 `wider`, 1 `none`"],
    ["change", 1, "1 allowlist, 1 `wider`"],
    ["change", 0, "1 allowlist, 1 `wider`"],
  ])("on GitHub, a checkout of %s at depth %i shows only its own change", async ([ref, depth, tally]) => {
    const pull = diverged();

    expect(await onGithub(pull, { checkout: pull.checkOut(ref, depth) })).toMatchObject(saying(1, tally));
  });

  test("on GitLab, so do the head and a trial merge", async () => {
    const pull = diverged();
    const checkout = pull.checkOut("merge", 1);
    const env = { CI_COMMIT_SHA: pull.idOf("merge"), CI_MERGE_REQUEST_TARGET_BRANCH_SHA: pull.idOf("main") };

    expect(await onGitlab(pull)).toMatchObject(widened);
    expect(await onGitlab(pull, { checkout, env })).toMatchObject(saying(1, "1 `wider`, 1 `none`"));
  });

  test("a base that cannot be fetched is a failure, and the manual's depth needs no fetch", async () => {
    const pull = diverged();
    const remote = `http://job:password@${(await serve(() => [401])).host}/origin`;
    const [shallow, deep] = [1, 2].map((depth) => pull.checkOut("merge", depth));
    for (const checkout of [shallow, deep]) pull.git(["remote", "set-url", "origin", remote], checkout);

    const failed = await onGithub(pull, { checkout: shallow });

    expect(failed).toMatchObject(saying(2, "The base commit is not in the checkout"));
    expect(failed.comment).not.toContain("password");
    expect((await onGithub(pull, { checkout: deep })).status).toBe(1);
  });

  test("a checkout of the target, or a job with no base, does not pass for no change", async () => {
    const pull = diverged();
    const checkout = pull.checkOut("main", 0);

    expect(await onGithub(pull, { checkout })).toMatchObject(saying(2, "neither the pull request's head"));
    expect(await onGitlab(pull, { checkout })).toMatchObject(saying(2, "not the pipeline's commit"));
    expect(await onGitlab(pull, { env: { CI_MERGE_REQUEST_DIFF_BASE_SHA: "" } })).toMatchObject(saying(2, "no base"));
    rmSync(join(checkout, ".git"), { recursive: true });
    expect(await onGithub(pull, { checkout })).toMatchObject(saying(2, "not the top of a Git checkout"));
  });

  test.for([
    [{ GITHUB_EVENT_NAME: "pull_request_target" }, onGithub, "on the event pull_request, and no other"],
    [{ GITHUB_API_URL: "" }, onGithub, "GITHUB_API_URL"],
    [{ CI_MERGE_REQUEST_IID: "" }, onGitlab, "in a merge request's pipeline"],
    [{ CI_MERGE_REQUEST_DIFF_BASE_SHA: "--all" }, onGitlab, "a commit's full id"],
  ])("a job with %j is refused", async ([env, run, words]) => {
    const result = await run(new PullRequest(project, {}), { env });

    expect(result).toMatchObject({ status: 2, log: expect.stringContaining(words), comment: undefined });
  });

  test("the checkout may be in a folder of the workspace, and another user's", async () => {
    const pull = new PullRequest(project, widening);
    const inputs = { "working-directory": basename(pull.checkOut("merge", 2)) };
    const env = { GIT_TEST_ASSUME_DIFFERENT_OWNER: "1" };

    expect(await onGithub(pull, { checkout: pull.scratch.root, inputs, env })).toMatchObject(widened);
  });

  const file = "allowlists/agent.yaml";
  const unreadable = saying(2, "is a submodule, or a link that cannot be followed");

  test.for([
    { name: "a new folder", base: {}, change: { [file]: narrow }, result: saying(1, "It is a new allowlist") },
    { name: "a deleted folder", change: { allowlists: null }, result: saying(0, "It is removed") },
    { name: "a path on neither side", path: "typo", change: widening, result: saying(2, "no WorkloadAllowlist found") },
    { name: "a single file", path: file, change: widening, result: widened },
    { name: "a new single file", path: file, base: {}, change: widening, result: widened },
    { name: "the whole repository", path: ".", base: { [file]: narrow }, change: widening, result: widened },
    {
      name: "export-ignore",
      change: { ...widening, ".gitattributes": "allowlists/** export-ignore" },
      result: widened,
    },
    { name: "UTF-16", change: { [file]: Buffer.from(`\ufeff${wide}`, "utf16le") }, result: widened },
    { name: "a hidden file", base: {}, change: { "allowlists/.old/.agent.yaml": wide }, result: widened },
    {
      name: "a linked file's target",
      base: { [file]: { link: "real.txt" }, "allowlists/real.txt": narrow },
      change: { "allowlists/real.txt": wide },
      result: widened,
    },
    {
      name: "a linked folder's file",
      base: { allowlists: { link: "one" }, "one/agent.yaml": narrow },
      change: { "one/agent.yaml": wide },
      result: widened,
    },
    {
      name: "a link out of the folder",
      change: { [file]: { link: "../real.yaml" }, "real.yaml": narrow },
      result: saying(2, "a link that leads out of the folder"),
    },
    {
      name: "a move to another folder",
      base: { "allowlists/staging/agent.yaml": narrow },
      change: { "allowlists/staging": null, "allowlists/prod/agent.yaml": narrow },
      result: saying(1, "`staging/agent.yaml`, which is removed, its change is none"),
    },
    {
      name: "a hidden file that is shown",
      base: { "allowlists/.agent.yaml": narrow },
      change: { "allowlists/.agent.yaml": null, [file]: narrow },
      result: saying(1, "It is a new allowlist"),
    },
    {
      name: "a document of another kind",
      change: { "allowlists/spec.yaml": "cdiVersion: 0.6.0" },
      result: saying(0, "read these files yourself: `allowlists/spec.yaml`."),
    },
    { name: "a link out of the repository", change: { [file]: { link: "../../agent.yaml" } }, result: unreadable },
    { name: "a link to nothing", change: { allowlists: { link: "generated" } }, result: unreadable },
    { name: "a loop of links", change: { "allowlists/again": { link: "." } }, result: unreadable },
    { name: "a link with a line break", change: { "allowlists/a\nb": { link: "agent.yaml" } }, result: unreadable },
    { name: "a submodule inside", change: { "allowlists/vendor": { submodule: true } }, result: unreadable },
    { name: "a submodule above", path: file, change: { allowlists: { submodule: true } }, result: unreadable },
  ])("$name hides no change", async ({ path = "allowlists", base = project, change, result }) => {
    expect(await onGitlab(new PullRequest(base, change), { inputs: { allowlists: path } })).toMatchObject(result);
  });
});
