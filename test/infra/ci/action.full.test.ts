import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { describeWith } from "../../support/needs.ts";
import { chart, project, widening } from "../../support/pull-request/files.ts";
import { PullRequest } from "../../support/pull-request/repository.ts";
import { onGithub } from "../../support/pull-request/runners.ts";

describeWith(["helm"], "the whole action", () => {
  test("builds Hallpass from its own files, and runs no script of the pull request", async () => {
    const scripts = { build: "touch ran", prepare: "touch ran" };
    const pull = new PullRequest(project, {
      ...widening,
      "package.json": JSON.stringify({ scripts }),
      "infra/build/set-up.js": 'require("node:fs").writeFileSync("ran", "")',
    });
    const [unbuilt, checkout] = [pull.scratch.path("action"), pull.checkOut("merge", 2)];
    const files = execFileSync("git", ["ls-files", "-co", "--exclude-standard"], { encoding: "utf8" }).split("\n");
    for (const file of files) if (existsSync(file) && file !== ".tools") cpSync(file, join(unbuilt, file));
    // With this checkout's packages and their stamp, the step asks no registry.
    const stamp = createHash("sha256").update(readFileSync("package-lock.json")).digest("hex");
    pull.scratch.write("action/node_modules/.hallpass-installed", stamp);
    for (const name of readdirSync("node_modules").filter((it) => it !== ".hallpass-installed"))
      symlinkSync(resolve("node_modules", name), join(unbuilt, "node_modules", name));

    const env = { npm_config_offline: "true", npm_config_update_notifier: "false" };
    const result = await onGithub(pull, { unbuilt, checkout, inputs: chart, env });

    expect(result).toMatchObject({ status: 1, comment: expect.stringMatching(/is wider.*is admitted/s) });
    expect(existsSync(join(checkout, "ran"))).toBe(false);
  });
});
