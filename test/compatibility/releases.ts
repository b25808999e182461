import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { runToEnd } from "../../infra/processes/run.ts";
import { toolsFolder } from "../../infra/programs/programs.ts";
import { outputOf } from "../support/command.ts";

/** The first released commit that wrote each version of the stored formats. */
export const releases = [{ format: 1, commit: "eaa9e67e429c6d77aef136b54821e0fbab522360" }];

/** A release's command file. The first call takes it out of git's history, and builds it with its own lock file. */
export async function installRelease(commit: string): Promise<string> {
  const folder = join(toolsFolder(), `hallpass-${commit}`);
  if (!existsSync(folder)) {
    await requireCommit(commit);
    await mkdir(toolsFolder(), { recursive: true });
    // It is built beside its folder and then moved in, so that an interrupted build is never taken for a whole one.
    const scratch = await mkdtemp(`${folder}.partial-`);
    try {
      await build(commit, scratch);
      await rename(scratch, folder).catch((error) => {
        // Another run may have finished first.
        if (!existsSync(folder)) throw error;
      });
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }
  return join(folder, "dist/hallpass.cjs");
}

async function requireCommit(commit: string) {
  const { status } = await runToEnd("git", ["cat-file", "-e", `${commit}^{commit}`]);
  if (status === 0) return;
  throw new Error(
    `The released commit ${commit} is not in this checkout's history. In a shallow clone, run: git fetch --unshallow`,
  );
}

async function build(commit: string, cwd: string) {
  // The tools folder may be inside the checkout, where Biome would take this for a second root configuration.
  await outputOf(runToEnd("git", ["archive", "--output", join(cwd, "source.tar"), commit, ".", ":!biome.json"]));
  await outputOf(runToEnd("tar", ["-xf", "source.tar"], { cwd }));
  await outputOf(runToEnd("npm", ["run", "set-up"], { cwd, env: { ...process.env, HALLPASS_TOOLS: toolsFolder() } }));
}
