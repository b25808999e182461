import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { link, mkdir, open, readdir, rm } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { codeOf } from "../../schemas/errors.ts";
import { readLimited } from "../read-stream.ts";
import type { Archive } from "./bucket.ts";

/** A local folder as the archive. It is made by the first write. */
export class FolderArchive implements Archive {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  async read(path: string, maxBytes: number): Promise<{ bytes: Uint8Array } | undefined> {
    const bytes = await readLimited(createReadStream(join(this.#folder, path)), maxBytes).catch(unlessAbsent);
    return bytes && { bytes };
  }

  async pathsBelow(folder: string): Promise<string[]> {
    const found = await readdir(join(this.#folder, folder), { recursive: true, withFileTypes: true }).catch(
      unlessAbsent,
    );
    return (found ?? [])
      .filter((it) => it.isFile() && !it.name.startsWith("."))
      .map((it) => relative(this.#folder, join(it.parentPath, it.name)).split(sep).join("/"));
  }

  /** A link appears whole, and unlike a rename it replaces nothing. */
  async create(path: string, bytes: Uint8Array): Promise<boolean> {
    const target = join(this.#folder, path);
    const draft = join(dirname(target), `.${randomUUID()}`);
    await mkdir(dirname(target), { recursive: true });
    const file = await open(draft, "wx");
    try {
      await file.writeFile(bytes);
      await file.sync();
      await link(draft, target);
      return true;
    } catch (error) {
      if (codeOf(error) === "EEXIST") return false;
      throw error;
    } finally {
      await file.close();
      await rm(draft);
    }
  }
}

function unlessAbsent(error: unknown): undefined {
  if (codeOf(error) === "ENOENT") return undefined;
  throw error;
}
