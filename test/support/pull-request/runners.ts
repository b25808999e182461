import { readFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { parse } from "yaml";
import { runToEnd } from "../../../infra/processes/run.ts";
import { packageRoot } from "../../../infra/programs/package-root.ts";
import { installedProgram } from "../../../infra/programs/programs.ts";
import { serveForge, token } from "./forge-api.ts";
import type { PullRequest } from "./repository.ts";

export const action = parse(readFileSync("infra/ci/action.yml", "utf8"));
export const gitlabJob = parse(readFileSync("infra/ci/gitlab.yml", "utf8"))[".hallpass"];

const page = readFileSync("docs/pull-requests.md", "utf8");
const [workflow, pipeline] = [...page.matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text);
export const documented = { page, workflow, pipeline };

interface Job {
  /** By the action's names. */
  inputs?: Record<string, string>;
  /** The default is the forge's usual checkout. */
  checkout?: string;
  env?: Record<string, string>;
  forge?: Awaited<ReturnType<typeof serveForge>>;
  /** A copy of Hallpass for the action to build. Without it that step is left out, since this one is built and in use. */
  unbuilt?: string;
}

/** Runs the steps of action.yml as GitHub's runner would. */
export async function onGithub(pull: PullRequest, job: Job = {}) {
  const { checkout = pull.checkOut("merge", 1), forge = await serveForge() } = job;
  const sides = { base: { sha: pull.idOf("main") }, head: { sha: pull.idOf("change") } };
  const env = {
    ...machine(pull),
    GITHUB_EVENT_NAME: "pull_request",
    GITHUB_EVENT_PATH: pull.scratch.write("event.json", JSON.stringify({ pull_request: { number: 7, ...sides } })),
    GITHUB_API_URL: `${forge.url}/github`,
    GITHUB_GRAPHQL_URL: `${forge.url}/github/graphql`,
    GITHUB_REPOSITORY: "owner/name",
    GITHUB_STEP_SUMMARY: pull.scratch.write("summary.md", ""),
    ...job.env,
  };
  const context = { "github.token": token, "github.action_path": join(job.unbuilt ?? packageRoot, "infra/ci") };
  const expand = (text) => text.replace(/\$\{\{ (.*?) \}\}/g, (_, name) => context[name] ?? fail(`No ${name} here.`));
  const inputs = { allowlists: "allowlists", ...job.inputs };
  for (const name of Object.keys(inputs)) if (!action.inputs[name]) fail(`The action has no input ${name}.`);
  for (const [name, input] of Object.entries(action.inputs))
    context[`inputs.${name}`] = inputs[name] ?? expand(input.default ?? "");

  let result;
  for (const step of action.runs.steps.slice(job.unbuilt ? 0 : 1)) {
    const own = Object.fromEntries(Object.entries(step.env ?? {}).map(([name, value]) => [name, expand(value)]));
    result = await runToEnd(step.shell, ["--noprofile", "--norc", "-eo", "pipefail", "-c", expand(step.run)], {
      cwd: resolve(checkout, expand(step["working-directory"])),
      env: { ...env, ...own },
    });
    if (result.status !== 0) break;
  }
  return { ...outcome(result, forge), summary: readFileSync(env.GITHUB_STEP_SUMMARY, "utf8") };
}

/** Runs the script of gitlab.yml as GitLab's runner would, in the `sh` that it falls back on. */
export async function onGitlab(pull: PullRequest, job: Job = {}) {
  const { checkout = pull.checkOut("change", 1), forge = await serveForge() } = job;
  const variables = Object.entries({ allowlists: "allowlists", token, home: packageRoot, ...job.inputs }).map(
    ([name, value]) => [`HALLPASS_${name.toUpperCase().replace("-", "_")}`, value],
  );
  const env = {
    ...machine(pull),
    CI_API_V4_URL: `${forge.url}/gitlab`,
    CI_MERGE_REQUEST_PROJECT_ID: "3",
    CI_MERGE_REQUEST_IID: "7",
    CI_COMMIT_SHA: pull.idOf("change"),
    CI_MERGE_REQUEST_DIFF_BASE_SHA: pull.mergeBase,
    CI_MERGE_REQUEST_TARGET_BRANCH_SHA: "",
    ...Object.fromEntries(variables),
    ...job.env,
  };
  return outcome(await runToEnd("/bin/sh", ["-ec", gitlabJob.script.join("\n")], { cwd: checkout, env }), forge);
}

/** Nothing else is inherited, so that a run of the tests in CI cannot reach its own forge. */
function machine({ scratch }: PullRequest) {
  const folders = [dirname(process.execPath), dirname(installedProgram("helm")), process.env.PATH];
  return { HOME: scratch.root, PATH: [scratch.path("bin"), ...folders].join(delimiter) };
}

function outcome({ status, stdout, stderr }, forge) {
  return { status, log: stdout + stderr, comment: forge.comments.at(-1)?.body };
}

function fail(message: string): never {
  throw new Error(message);
}
