import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DEFAULT_MIRROR_URL, initTUF } from "@sigstore/tuf";
import seeds from "@sigstore/tuf/seeds.json" with { type: "json" };
import { codeOf, HallpassError, messageOf } from "../../schemas/errors.ts";

export interface Repository {
  url: string;
  /** The TUF root.json that all else must lead back to. */
  root: Uint8Array;
}

/** The library finds this root by the public URL alone, so a mirror has to be given it. */
export const publicRepository: Repository = {
  url: DEFAULT_MIRROR_URL,
  root: Buffer.from(seeds[DEFAULT_MIRROR_URL]["root.json"], "base64"),
};

export async function downloadTrustedRoot({ url, root }: Repository): Promise<Buffer> {
  // The library's own cache is in the home folder, and a root that is cached there wins over the one it is given.
  const cachePath = mkdtempSync(join(tmpdir(), "hallpass-tuf-"));
  try {
    const rootPath = join(cachePath, "root.json");
    writeFileSync(rootPath, root);
    const client = await initTUF({ mirrorURL: url, rootPath, cachePath });
    return Buffer.from(await client.getTarget("trusted_root.json"));
  } catch (error) {
    throw explained(error, url);
  } finally {
    rmSync(cachePath, { recursive: true, force: true });
  }
}

/** The library flattens some of its errors into text, so only their words tell them apart. */
function explained(error: unknown, url: string): HallpassError {
  const cause = error instanceof Error && error.cause ? error.cause : error;
  const status = cause instanceof Error && "statusCode" in cause ? `: HTTP ${cause.statusCode}` : "";
  const said = messageOf(cause) + status;
  const untrusted = (problem: string, remedy: string) =>
    new HallpassError("untrusted", `${url} ${problem} (${said}). ${remedy}`, { cause });
  const otherSigstore = "If it is not Sigstore's public repository or a copy, give its own root.json with --tuf-root.";
  const staleness = "Check this machine's clock, and that the mirror is up to date.";

  if (codeOf(error) === "TUF_FIND_TARGET_ERROR")
    return untrusted("lists no trusted_root.json", "Check --mirror, or ask its operator to publish that file.");
  if (/was signed by/.test(said))
    return untrusted("has metadata that the TUF root's keys did not sign", `${otherSigstore} Or try another mirror.`);
  // The shipped root expires too, so this is how an unrelated repository usually fails.
  if (/root.json is expired/.test(said))
    return untrusted("has no current successor to the TUF root", `${otherSigstore} ${staleness}`);
  if (/is expired/.test(said)) return untrusted("has expired metadata", staleness);
  if (/Expected (hash|length)|Max length/.test(said))
    return untrusted("sent a file that differs from what was signed", "Try again later, or use another mirror.");
  const remedy =
    "Check that the URL is a TUF repository's, and that it can be reached, through HTTPS_PROXY if need be.";
  return new HallpassError("unavailable", `Cannot download from ${url} (${said}). ${remedy}`, { cause });
}
