import { type GitSettings, isCommitId } from "../../schemas/config/git.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { withAccess } from "./access.ts";
import { readRefs } from "./output.ts";
import { type GitOptions, runGit } from "./run.ts";

/** Every read waits for this question, whose answer is small however large the repository is. */
export const resolveTimeoutMs = 10_000;

/** Asks the server which commit, or which annotated tag, the ref names now. */
export async function resolveRef(settings: GitSettings, options: GitOptions): Promise<string> {
  const { url, ref } = settings;
  if (isCommitId(ref)) return ref;
  const names = ref === "HEAD" || ref.startsWith("refs/") ? [ref] : [`refs/heads/${ref}`, `refs/tags/${ref}`];
  // Only these options spare the server from listing every pull request's ref. Patterns are matched here.
  const kinds = /^refs\/(heads|tags)\//.test(names[0] ?? "") ? ["--heads", "--tags"] : [];
  const limit = {
    timeoutMs: Math.min(options.timeoutMs, resolveTimeoutMs),
    timeoutRemedy: "Check the Git server and the network.",
  };
  const refs = await withAccess(settings, (access) =>
    readRefs(runGit(["ls-remote", ...kinds, "--", url, ...names], { ...options, ...limit, ...access })),
  );
  const [id, other] = names.flatMap((name) => refs.get(name) ?? []);
  // git would take the tag, and so whoever may push tags could get round a protected branch.
  if (other)
    throw new HallpassError(
      "unavailable",
      `${ref} is both a branch and a tag. In git.ref, write ${names.join(" or ")}.`,
    );
  if (id) return id;
  throw new HallpassError(
    "unavailable",
    ref === "HEAD"
      ? "the repository has no default branch. Push one, or name a branch in git.ref."
      : `the repository has no branch or tag ${ref}. Correct git.ref. A commit needs its full id.`,
  );
}
