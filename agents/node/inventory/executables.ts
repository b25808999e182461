import type { BigIntStats } from "node:fs";
import { open, stat } from "node:fs/promises";
import { LRUCache } from "lru-cache";
import { bytesOf } from "../../../clients/files/file-bytes.ts";
import { readBuild } from "../../../rules/binaries/read-build.ts";
import { codeOf } from "../../../schemas/errors.ts";
import { type Build, idOfBuild } from "../../../schemas/images/build.ts";
import { hasGone } from "./processes.ts";

/** What an executable turned out to be. A build is kept as text, which is a fraction of its size as objects. */
export type Verdict = { id: string; json: string } | "nothing to tell" | "filtered_infra" | "unreadable";

/** A process that the scanner knows does not come here, so files are forgotten by their number, and not by their age. */
const maxRemembered = 1000;

/** Reads each executable once. */
export class Executables {
  opened = 0;
  readonly #skipped: ReadonlySet<string>;
  /** By the file's identity. */
  readonly #seen = new LRUCache<string, Verdict>({ max: maxRemembered });

  constructor(skipModules: readonly string[]) {
    this.#skipped = new Set(skipModules);
  }

  /** Nothing, if the process has ended. `mayOpen` is asked at the last moment. */
  async verdictOn(path: string, mayOpen: () => boolean): Promise<Verdict | undefined> {
    let identity: string | undefined;
    try {
      identity = identityOf(await stat(path, { bigint: true }));
      const known = this.#seen.get(identity);
      if (known) return known;
      if (!mayOpen()) return undefined;
      this.opened++;
      const file = await open(path, "r");
      try {
        // The process may have run another program since.
        const stats = await file.stat({ bigint: true });
        identity = identityOf(stats);
        return this.#remember(identity, this.#judge(await readBuild(bytesOf(file, Number(stats.size)))));
      } finally {
        await file.close();
      }
    } catch (error) {
      if (hasGone(error)) return undefined;
      // A damaged or forbidden file will stay so. Other trouble may pass.
      const lasts = codeOf(error) === "invalid" || codeOf(error) === "EACCES";
      return identity && lasts ? this.#remember(identity, "unreadable") : "unreadable";
    }
  }

  #remember(identity: string, verdict: Verdict): Verdict {
    this.#seen.set(identity, verdict);
    return verdict;
  }

  /** Each container has its own copy of an image's file, and they share one text. */
  #judge(build: Build | undefined): Verdict {
    if (!build) return "nothing to tell";
    if (build.module && this.#skipped.has(build.module.path)) return "filtered_infra";
    const id = idOfBuild(build);
    return this.#seen.find((it) => typeof it === "object" && it.id === id) ?? { id, json: JSON.stringify(build) };
  }
}

/** The change time is there because a program can put back a file's size and modification time. */
function identityOf({ dev, ino, size, ctimeNs }: BigIntStats): string {
  return `${dev} ${ino} ${size} ${ctimeNs}`;
}
