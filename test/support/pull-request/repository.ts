import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { Scratch, writeFile } from "../scratch.ts";

/** A file's content, a link, a submodule, or `null` to delete it. */
export type Files = Record<string, string | Uint8Array | { link: string } | { submodule: true } | null>;

/** A forge's repository with one pull request, from the branch `change` to `main`. */
export class PullRequest {
  readonly scratch = new Scratch();
  readonly origin = this.scratch.path("origin");
  readonly mergeBase: string;

  constructor(base: Files, change: Files) {
    onTestFinished(() => this.scratch.remove());
    this.git(["init", "--initial-branch=main", this.origin], this.scratch.root);
    this.mergeBase = this.#commit(base);
    this.git(["branch", "change"]);
    this.push("change", change);
  }

  git(args: string[], cwd = this.origin) {
    const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    const env = { PATH: process.env.PATH, HOME: this.scratch.root };
    return execFileSync("git", [...identity, ...args], { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();
  }

  idOf(ref: string) {
    return this.git(["rev-parse", ref]);
  }

  push(branch: string, files: Files) {
    this.git(["checkout", branch]);
    this.#commit(files);
  }

  /** As a runner does. `merge` is the forge's trial merge, and a depth of 0 takes all history. */
  checkOut(ref: "merge" | "change" | "main", depth: number) {
    if (ref === "merge") {
      this.git(["checkout", "-B", "merge", "main"]);
      this.git(["merge", "--no-ff", "--no-edit", "change"]);
    }
    const folder = mkdtempSync(this.scratch.path("checkout-"));
    this.git([
      "clone",
      "--single-branch",
      `--branch=${ref}`,
      ...(depth ? [`--depth=${depth}`] : []),
      `file://${this.origin}`,
      folder,
    ]);
    return folder;
  }

  #commit(files: Files) {
    for (const [name, content] of Object.entries(files)) {
      const path = join(this.origin, name);
      rmSync(path, { recursive: true, force: true });
      if (content === null) continue;
      mkdirSync(dirname(path), { recursive: true });
      if (typeof content === "string" || content instanceof Uint8Array) writeFile(path, content);
      else if ("link" in content) symlinkSync(content.link, path);
      else {
        mkdirSync(path);
        this.git(["rm", "-r", "--cached", "--ignore-unmatch", name]);
        this.git(["update-index", "--add", "--cacheinfo", `160000,${"1".repeat(40)},${name}`]);
      }
    }
    this.git(["add", "--all"]);
    this.git(["commit", "--allow-empty", "--message=change"]);
    return this.idOf("HEAD");
  }
}
