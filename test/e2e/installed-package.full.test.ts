import { cpSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { example } from "../../infra/local/demo/example.ts";
import { runToEnd } from "../../infra/processes/run.ts";
import { packageRoot } from "../../infra/programs/package-root.ts";
import { toolsFolder } from "../../infra/programs/programs.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { Scratch } from "../support/scratch.ts";

describeWith(clusterPrograms, "the package, installed outside the checkout", () => {
  const scratch = new Scratch();
  const env = { ...process.env, HALLPASS_TOOLS: toolsFolder() };
  afterAll(() => scratch.remove());

  async function succeed(cwd, command, ...args) {
    const { status, stdout, stderr } = await runToEnd(command, args, { cwd, env });
    expect(status, stdout + stderr).toBe(0);
    return stdout;
  }

  /** Packing builds, which in the checkout would pull `dist/` from under other tests. */
  async function copyOfCheckout(name) {
    const listed = await succeed(packageRoot, "git", "ls-files", "-co", "--exclude-standard");
    for (const file of listed.trim().split("\n")) {
      if (statSync(file, { throwIfNoEntry: false })?.isFile()) cpSync(file, scratch.path(`${name}/${file}`));
    }
    return scratch.path(name);
  }

  const origins = {
    async "npm pack"() {
      const copy = await copyOfCheckout("packed");
      symlinkSync(join(packageRoot, "node_modules"), join(copy, "node_modules"));
      return join(copy, (await succeed(copy, "npm", "pack", "--silent")).trim().split("\n").at(-1));
    },
    async "a git URL"() {
      const repository = await copyOfCheckout("repository");
      const git = (...args) =>
        succeed(repository, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", ...args);
      for (const args of [["init"], ["add", "."], ["commit", "-m", "all"]]) await git(...args);
      return `git+file://${repository}`;
    },
  };

  test.each(Object.keys(origins))(
    "from %s checks, runs the stack, and has its types",
    // From a git URL npm installs and builds twice, which takes minutes beside the other tests.
    { timeout: 900_000 },
    async (origin) => {
      const project = dirname(scratch.write(`${origin}/package.json`, '{"type": "module"}'));
      await succeed(project, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", await origins[origin]());
      const installed = (...args) => succeed(project, "npx", "--no-install", "hallpass", ...args);

      expect(await installed("check", example.daemonSet, "--allowlist", example.allowlist)).toContain(
        "is admitted by log-shipper",
      );
      expect(readdirSync(`${project}/node_modules/hallpass/dist/bpf`).sort()).toEqual(["arm64.o", "x64.o"]);
      expect(readdirSync(`${project}/node_modules/hallpass/infra/ci`)).toEqual(["gitlab.yml"]);
      const job = await runToEnd(process.execPath, ["node_modules/hallpass/dist/pull-request.js"], { cwd: project });
      expect(job.stderr).toContain("Name the forge");
      expect(await installed("up", "--demo")).toContain("SYS_MODULE is not listed");

      scratch.write(
        `${origin}/main.ts`,
        'import type { HallpassEvent } from "hallpass";\nexport const id: number = ({} as HallpassEvent).id;\n',
      );
      const flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "main.ts"];
      const { stdout } = await runToEnd(join(packageRoot, "node_modules/.bin/tsc"), flags, { cwd: project });
      expect(stdout.trim()).toMatch(
        /^main.ts\(2,\d+\): error TS2322: Type 'string' is not assignable to type 'number'.$/,
      );

      const { stderr } = await runToEnd("npx", ["--no-install", "hallpass", "cdk-app"], { cwd: project, env });
      expect(stderr, "only those who deploy install the CDK").toContain("npm install aws-cdk aws-cdk-lib constructs");
    },
  );
});
