import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { runToEnd } from "../../../infra/processes/run.ts";
import { installedProgram } from "../../../infra/programs/programs.ts";
import { describeWith } from "../../support/needs.ts";
import { action, documented, gitlabJob } from "../../support/pull-request/runners.ts";
import { Scratch } from "../../support/scratch.ts";

const [actionText, jobText] = ["action", "gitlab"].map((name) => readFileSync(`infra/ci/${name}.yml`, "utf8"));

function scratchWith(files: Record<string, string>) {
  const scratch = new Scratch();
  onTestFinished(() => scratch.remove());
  for (const [name, text] of Object.entries(files)) scratch.write(name, text);
  return scratch.root;
}

describeWith(["actionlint", "shellcheck"], "actionlint", () => {
  /** It checks the inputs only of an action in the same repository. */
  function lint(workflow: string, metadata: string) {
    const cwd = scratchWith({
      ".git/HEAD": "",
      ".github/workflows/hallpass.yaml": workflow.replace("OWNER/hallpass/infra/ci@COMMIT", "./action"),
      "action/action.yml": metadata,
    });
    return runToEnd(installedProgram("actionlint"), ["-shellcheck", installedProgram("shellcheck")], { cwd });
  }

  test("passes the manual's workflow with the action, and finds a fault in either", async () => {
    const { workflow } = documented;
    expect(await lint(workflow, actionText)).toMatchObject({ status: 0, stdout: "" });
    expect((await lint(workflow.replace("chart:", "chrat:"), actionText)).stdout).toContain('"chrat" is not defined');
    expect((await lint(workflow, actionText.replace("composite", "compost"))).stdout).toContain("compost");
  });

  test("and ShellCheck passes the commands of both files, but not without their quotes", async () => {
    const commands = [...action.runs.steps.map(({ run }) => run), ...gitlabJob.script].join("\n");
    const check = (input) => runToEnd(installedProgram("shellcheck"), ["--shell=sh", "-"], { input });

    expect(await check(commands)).toMatchObject({ status: 0, stdout: "" });
    expect((await check(commands.replaceAll('"', ""))).stdout).toContain("SC2086");
  });
});

describeWith(["check-jsonschema-python"], "the forge's schema", () => {
  // The schema takes any object for a hidden job.
  const job = jobText.replace(".hallpass:", "hallpass:");

  test.for([
    ["the action", "github-actions", actionText, ["shell: bash", "shel: bash"]],
    ["the job", "gitlab-ci", job, ["entrypoint:", "entry-point:"]],
    ["the manual's pipeline", "gitlab-ci", documented.pipeline, ["extends:", "extend:"]],
  ])("takes %s, but not with a misspelt key", async ([, schema, text, [key, misspelt]]) => {
    const cwd = scratchWith({ "good.yml": text, "bad.yml": text.replace(key, misspelt) });
    const args = ["-m", "check_jsonschema", `--builtin-schema=vendor.${schema}`, "-o", "json", "good.yml", "bad.yml"];

    const { stdout } = await runToEnd(installedProgram("check-jsonschema-python"), args, { cwd });

    const { errors, parse_errors } = JSON.parse(stdout);
    expect(new Set([...errors, ...parse_errors].map(({ filename }) => filename))).toEqual(new Set(["bad.yml"]));
  });
});

test("no expression is in the action's shell text, and its build has no token", () => {
  const [build, check] = action.runs.steps;

  expect(build.run + check.run).not.toContain("${{");
  expect(build.env).toBeUndefined();
});

test("the manual lists every input", () => {
  const listed = [...documented.page.matchAll(/^\| `([a-z-]+)` /gm)].map(([, name]) => name);

  expect(listed.sort()).toEqual(Object.keys(action.inputs).sort());
});
