import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** A temporary folder. */
export class Scratch {
  readonly root: string;

  constructor(parent = tmpdir()) {
    this.root = realpathSync(mkdtempSync(join(parent, "hallpass-test-")));
  }

  path(name: string) {
    return join(this.root, name);
  }

  write(name: string, content: string | Uint8Array) {
    return writeFile(this.path(name), content);
  }

  remove() {
    rmSync(this.root, { recursive: true, force: true });
  }
}

export function writeFile(path: string, content: string | Uint8Array) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}
