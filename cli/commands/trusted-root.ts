import { existsSync } from "node:fs";
import * as z from "zod";
import { replaceFile } from "../../clients/files/write-file.ts";
import { downloadTrustedRoot, publicRepository } from "../../clients/tuf/trusted-root.ts";
import { trustedRootFrom } from "../../rules/signatures/trusted-root.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { MiB } from "../../schemas/limits.ts";
import { readUpTo, shownPath } from "../files/read.ts";
import { print } from "../output/print.ts";

/** Far above any real root. It keeps a mistyped path from being read whole. */
const maxBytes = 8 * MiB;
const tufRoot = z.object({ signed: z.object({ _type: z.literal("root") }) });

export async function refreshTrustedRoot(file: string, options: { mirror?: string; tufRoot?: string }): Promise<void> {
  if (file === "-") throw new HallpassError("usage", "The trusted root is written to a file. Name one in place of -.");
  const name = shownPath(file);
  const url = options.mirror ?? publicRepository.url;
  const root = options.tufRoot === undefined ? publicRepository.root : await readTufRoot(options.tufRoot);
  const current = existsSync(file)
    ? parsed(await readUpTo(file, maxBytes), name, "Check the path. To replace this file, remove it first.")
    : undefined;

  const bytes = await downloadTrustedRoot({ url, root });
  const latest = parsed(bytes, `The trusted_root.json of ${url}`, "Check --mirror, or tell the repository's operator.");

  if (current?.bytes.equals(bytes)) {
    print(`${name} is up to date.`);
  } else {
    if (current && !current.authorities.some((id) => latest.authorities.includes(id))) {
      const problem = `${name} is another Sigstore's: it has no certificate authority in common with ${url}.`;
      throw new HallpassError("untrusted", `${problem} Check --mirror. To replace this file, remove it first.`);
    }
    write(file, bytes);
    print(`${current ? "Updated" : "Wrote"} ${name}.`);
  }
  print("To use it, name it as trustedRoot in hallpass.yaml, or pass it to hallpass verify with --trusted-root.");
}

function parsed(bytes: Buffer, name: string, remedy: string): { bytes: Buffer; authorities: string[] } {
  return { bytes, authorities: trustedRootFrom(bytes, name, remedy).authorities.map(({ id }) => id) };
}

/** The library would fail on it too, but in words that seem to blame the mirror. */
async function readTufRoot(file: string): Promise<Buffer> {
  const bytes = await readUpTo(file, maxBytes);
  try {
    tufRoot.parse(JSON.parse(bytes.toString()));
    return bytes;
  } catch (cause) {
    const remedy = "Give --tuf-root the root.json of the TUF repository.";
    throw new HallpassError("invalid", `${shownPath(file)} is not a TUF root. ${remedy}`, { cause });
  }
}

function write(file: string, bytes: Buffer): void {
  try {
    // It holds no secret, and a worker may run as another user.
    replaceFile(file, bytes, 0o644);
  } catch (cause) {
    const remedy = "Name a file in a folder that you can write to.";
    throw new HallpassError("invalid", `Cannot write ${shownPath(file)} (${messageOf(cause)}). ${remedy}`, { cause });
  }
}
