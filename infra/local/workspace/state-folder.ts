import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { replaceFile } from "../../../clients/files/write-file.ts";
import { codeOf, HallpassError } from "../../../schemas/errors.ts";

const marker = "hallpass-stack-v1";

/** The folder in which a local stack keeps its state. One stack at a time may have it. */
export class StateFolder {
  readonly root: string;

  constructor(dir: string) {
    this.root = resolve(dir);
    mkdirSync(this.root, { recursive: true, mode: 0o700 });
    this.#claim();
    this.#lock();
  }

  path(name: string): string {
    return join(this.root, name);
  }

  /** Replaces a file in one step, readable only by its owner, and returns its path. */
  write(name: string, content: string | Uint8Array): string {
    return replaceFile(this.path(name), content);
  }

  /** A file's text, made the first time and kept from then on. */
  keep(name: string, make: () => string): string {
    if (!existsSync(this.path(name))) this.write(name, make());
    return readFileSync(this.path(name), "utf8");
  }

  remove(name: string): void {
    rmSync(this.path(name), { force: true });
  }

  release(): void {
    this.remove("lock");
  }

  /** The stack writes files with common names, which in someone's own folder would overwrite theirs. */
  #claim(): void {
    const names = readdirSync(this.root);
    if (names.includes(marker)) return;
    const clash = names.find((name) =>
      /^(hallpass\.yaml|agent\.yaml|node\.yaml|demo|kubeconfig|stack\.json|lock|keys|nats|etcd|tls|logs)$/.test(name),
    );
    if (clash) {
      throw new HallpassError(
        "usage",
        `${this.path(clash)} was not made by hallpass up. Give --dir a folder of its own.`,
      );
    }
    this.write(marker, "This folder is the state of a local Hallpass stack. Delete it to start afresh.\n");
  }

  #lock(): void {
    const path = this.path("lock");
    try {
      writeFileSync(path, String(process.pid), { flag: "wx" });
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
      const holder = Number(readFileSync(path, "utf8"));
      if (holder !== process.pid && isAlive(holder)) {
        const remedy = `Stop it, or give another --dir. If that process is something else, delete ${path}.`;
        throw new HallpassError("usage", `Process ${holder} is running a stack in ${this.root}. ${remedy}`);
      }
      this.write("lock", String(process.pid));
    }
  }
}

function isAlive(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}
