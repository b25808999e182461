import type { BigIntStats } from "node:fs";
import { open, stat } from "node:fs/promises";
import { LRUCache } from "lru-cache";
import { bytesOf } from "../../../clients/files/file-bytes.ts";
import type { ByteSource } from "../../../rules/binaries/bytes.ts";
import type { FunctionSet } from "../../../rules/binaries/function-set.ts";
import { readFunctions } from "../../../rules/binaries/go-functions.ts";
import { readBuild } from "../../../rules/binaries/read-build.ts";
import { codeOf } from "../../../schemas/errors.ts";
import { idOfBuild } from "../../../schemas/images/build.ts";
import { MiB } from "../../../schemas/limits.ts";
import { hasGone } from "./processes.ts";

/** What an executable turned out to be. */
export type Verdict = KnownBuild | "nothing to tell" | "filtered_infra" | "unreadable";

export interface KnownBuild {
  id: string;
  /** Text is a fraction of its size as objects. */
  json: string;
  functions?: FunctionSet | "dropped";
  /** Its dropped functions have been asked for, so its file is to be read again. */
  isStale?: boolean;
}

/** That is a million functions, or some thirty usual programs. */
const maxFunctionBytes = 3 * MiB;

/** A process that the scanner knows does not come here, so files are forgotten by their number, and not by their age. */
const maxRemembered = 1000;

/** Reads each executable once. */
export class Executables {
  opened = 0;
  readonly #skipped: ReadonlySet<string>;
  /** By the file's identity. */
  readonly #seen = new LRUCache<string, Verdict>({ max: maxRemembered });

  /** The builds whose functions it still has. */
  readonly #holding: LRUCache<string, KnownBuild>;

  constructor(skipModules: readonly string[], maxSize = maxFunctionBytes) {
    this.#skipped = new Set(skipModules);
    this.#holding = new LRUCache({ maxSize, dispose: (build) => Object.assign(build, { functions: "dropped" }) });
  }

  /** Nothing, if the process has ended. `mayOpen` is asked at the last moment. */
  async verdictOn(path: string, mayOpen: () => boolean): Promise<Verdict | undefined> {
    let identity: string | undefined;
    try {
      identity = identityOf(await stat(path, { bigint: true }));
      const known = this.#seen.get(identity);
      if (isCurrent(known)) return known;
      if (!mayOpen()) return undefined;
      this.opened++;
      const file = await open(path, "r");
      try {
        // The process may have run another program since.
        const stats = await file.stat({ bigint: true });
        identity = identityOf(stats);
        return this.#remember(identity, await this.#judge(bytesOf(file, Number(stats.size))));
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
  async #judge(file: ByteSource): Promise<Verdict> {
    const modules = await readBuild(file);
    if (!modules) return "nothing to tell";
    if (modules.module && this.#skipped.has(modules.module.path)) return "filtered_infra";
    const functions = modules.kind === "go" ? await readFunctions(file) : undefined;
    const build = { ...modules, ...(functions && { functions: functions.index }) };
    const id = idOfBuild(build);
    const same = this.#holding.get(id) ?? this.#seen.find((it) => typeof it === "object" && it.id === id);
    const known = typeof same === "object" ? same : { id, json: JSON.stringify(build) };
    if (functions && !this.#holding.has(id))
      this.#holding.set(id, Object.assign(known, { functions, isStale: false }), { size: functions.bytes.length });
    return known;
  }
}

export function isCurrent(verdict: Verdict | undefined): verdict is Verdict {
  return typeof verdict === "object" ? !verdict.isStale : verdict !== undefined;
}

/** The change time is there because a program can put back a file's size and modification time. */
function identityOf({ dev, ino, size, ctimeNs }: BigIntStats): string {
  return `${dev} ${ino} ${size} ${ctimeNs}`;
}
