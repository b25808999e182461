import type { Programs } from "./programs.ts";

/** Keeps the kernel's table of selections equal to the agent's. Each entry changes at once, and none has a gap. */
export class SelectionTable {
  readonly #programs: Programs;
  #written = new Map<string, Buffer>();

  constructor(programs: Programs) {
    this.#programs = programs;
  }

  write(entries: Iterable<[key: Buffer, value: Buffer]>): void {
    const wanted = new Map([...entries].map(([key, value]) => [key.toString("latin1"), value]));
    for (const [key, value] of wanted) {
      if (this.#written.get(key)?.equals(value)) continue;
      this.#programs.write("selections", Buffer.from(key, "latin1"), value);
      this.#written.set(key, value);
    }
    for (const key of this.#written.keys())
      if (!wanted.has(key)) this.#programs.remove("selections", Buffer.from(key, "latin1"));
    this.#written = wanted;
  }
}
