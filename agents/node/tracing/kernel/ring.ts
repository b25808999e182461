import type { Libbpf, Pointer } from "./libbpf.ts";
import type { Programs } from "./programs.ts";

const [mayRead, mayWrite, isShared] = [1, 2, 1];
const headBytes = 8;
const [isBusy, isDiscarded] = [1 << 31, 1 << 30];

/** Reads the kernel's ring buffer where it lies, which costs no call into C for each record. */
export class Ring {
  readonly #libbpf: Libbpf;
  readonly #mapped: [Pointer, number][] = [];
  readonly #size: number;
  readonly #consumer: BigUint64Array;
  readonly #producer: BigUint64Array;
  /** The kernel maps the data twice over, so that no record wraps. */
  readonly #bytes: Buffer;
  readonly #words: Int32Array;

  constructor(programs: Programs) {
    const { libbpf } = programs;
    const [{ fd, size }, page] = [programs.about("ring"), libbpf.getpagesize()];
    const map = (length: number, protection: number, offset: number) => {
      const memory = libbpf.mmap(null, length, protection, isShared, fd, offset);
      const pointer = libbpf.check(
        memory && BigInt.asIntN(64, libbpf.address(memory)) !== -1n ? memory : null,
        "map the ring buffer",
      );
      this.#mapped.push([pointer, length]);
      return libbpf.view(pointer, length);
    };
    const rest = map(page + 2 * size, mayRead, page);
    this.#libbpf = libbpf;
    this.#size = size;
    this.#consumer = new BigUint64Array(map(page, mayRead | mayWrite, 0), 0, 1);
    this.#producer = new BigUint64Array(rest, 0, 1);
    this.#bytes = Buffer.from(rest, page);
    this.#words = new Int32Array(rest, page);
  }

  /** Hands over the records that are there now, up to `maxBytes`, and tells whether it left any. Each is lent only for the call. */
  drain(take: (bytes: Buffer, start: number, end: number) => void, maxBytes = this.#size): boolean {
    const from = Atomics.load(this.#consumer, 0);
    const [first, waiting] = [Number(from % BigInt(this.#size)), Number(Atomics.load(this.#producer, 0) - from)];
    let taken = 0;
    try {
      while (taken < Math.min(waiting, maxBytes)) {
        const at = (first + taken) % this.#size;
        const head = Atomics.load(this.#words, at / 4);
        if (head & isBusy) break;
        const length = head & ~isDiscarded;
        taken += (headBytes + length + 7) & ~7;
        if (head === length) take(this.#bytes, at + headBytes, at + headBytes + length);
      }
    } finally {
      Atomics.store(this.#consumer, 0, from + BigInt(taken));
    }
    return taken < waiting;
  }

  close(): void {
    for (const [pointer, length] of this.#mapped.splice(0)) this.#libbpf.munmap(pointer, length);
  }
}
