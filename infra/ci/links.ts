import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { join, normalize, relative } from "node:path";
import { printable } from "../../rules/text/printable.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { ExportedDocument } from "./git/documents.ts";

/** Helm and `check` follow links and may quote what they read, which would put the runner's secrets in a comment. */
export function refuseOutsideLinks(path: string, seen = new Set<string>()): void {
  if (!existsSync(path))
    throw new HallpassError("invalid", `${printable(path)}: no such file or folder. Check the path.`);
  const real = realpathSync(path);
  const folders = relative(process.cwd(), real).split("/");
  const isLinkToTop = real === process.cwd() && normalize(path) !== ".";
  if (folders.includes("..") || folders.includes(".git") || isLinkToTop)
    throw new HallpassError(
      "untrusted",
      `${printable(path)} leads out of the repository's files. Commit the file itself.`,
    );
  if (seen.has(real) || !statSync(real).isDirectory()) return;
  seen.add(real);
  // A chart may be the whole repository, and then has `.git` in it by no link.
  for (const entry of readdirSync(real, { withFileTypes: true }))
    if (entry.isSymbolicLink() || (entry.isDirectory() && entry.name !== ".git"))
      refuseOutsideLinks(join(path, entry.name), seen);
}

/** A Git or folder source ignores such a file, so the check would vouch for an allowlist that no cluster gets. */
export function refuseIgnoredLinks(documents: readonly ExportedDocument[], folder: string): void {
  const ignored = documents.find(({ isOutside }) => isOutside);
  if (!ignored) return;
  throw new HallpassError(
    "invalid",
    `${printable(join(folder, ignored.name))} is reached by a link that leads out of the folder. Commit the file itself.`,
  );
}
