import { existsSync } from "node:fs";
import * as z from "zod";
import { HallpassError, messageOf } from "../../../schemas/errors.ts";
import { gitText } from "./git.ts";

export const commitId = z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/, "give a commit's full id");

export function checkedOutCommit(): string {
  if (!existsSync(".git"))
    throw new HallpassError(
      "usage",
      "This is not the top of a Git checkout. Check the repository out, with git, first.",
    );
  return gitText(["rev-parse", "HEAD"]);
}

/** From the commit's own header, since a shallow clone hides its parents from `rev-parse`. */
export function parentsOf(commit: string): string[] {
  const [header = ""] = gitText(["cat-file", "commit", commit]).split("\n\n", 1);
  return header.match(/(?<=^parent )\w+$/gm) ?? [];
}

export function fetchIfMissing(commit: string): void {
  if (!has(commit)) fetchCommits("--depth=1", commit);
}

/** In a shallow clone git may find no merge base, or a wrong one. */
export function mergeBaseOf(target: string, head: string): string {
  if (gitText(["rev-parse", "--is-shallow-repository"]) === "true") fetchCommits("--unshallow", target, head);
  else if (!has(target)) fetchCommits(target);
  return gitText(["merge-base", target, head]);
}

function has(commit: string): boolean {
  return gitText(["cat-file", "--batch-check=%(objecttype)"], commit) === "commit";
}

function fetchCommits(...args: string[]): void {
  try {
    gitText(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin", ...args]);
  } catch (cause) {
    const remedy = "The base commit is not in the checkout. Set fetch-depth, or GIT_DEPTH, to 0.";
    throw new HallpassError("unavailable", `${remedy}\n${messageOf(cause)}`, { cause });
  }
}
