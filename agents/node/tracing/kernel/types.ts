import type { Libbpf, Pointer } from "./libbpf.ts";

const kinds = { pointer: 2, typedef: 8, volatile: 9, const: 10, restrict: 11, function: 12, tag: 18 };
const aliases = [kinds.volatile, kinds.const, kinds.restrict, kinds.tag];

export interface Signature {
  /** For each argument that is a pointer, the name of what it points to. */
  pointees: (string | undefined)[];
  hasResult: boolean;
}

/** The running kernel's functions, from its BTF. That is several megabytes, so it is held only until `release`. */
export class KernelTypes {
  readonly #libbpf: Libbpf;
  #types: Pointer | undefined;

  constructor(libbpf: Libbpf) {
    this.#libbpf = libbpf;
  }

  signatureOf(name: string): Signature | undefined {
    const libbpf = this.#libbpf;
    this.#types ??= libbpf.check(libbpf.btf__load_vmlinux_btf(), "read the kernel's types");
    const id = libbpf.btf__find_by_name_kind(this.#types, name, kinds.function);
    if (id < 0) return undefined;
    const { pointer, count, inner } = this.#type(this.#type(id).inner);
    const parameters = new Uint32Array(libbpf.view(pointer, 12 + 8 * count), 12);
    const pointees = Array.from({ length: count }, (_, position) => {
      const type = this.#bare(parameters[2 * position + 1] ?? 0, [...aliases, kinds.typedef]);
      return type.kind === kinds.pointer ? this.#bare(type.inner, aliases).name : undefined;
    });
    return { pointees, hasResult: inner !== 0 };
  }

  release(): void {
    if (this.#types) this.#libbpf.btf__free(this.#types);
    this.#types = undefined;
  }

  #bare(id: number, wrappers: number[]): { kind: number; name: string; inner: number } {
    const type = this.#type(id);
    return wrappers.includes(type.kind) ? this.#bare(type.inner, wrappers) : type;
  }

  #type(id: number) {
    const libbpf = this.#libbpf;
    const pointer = libbpf.check(libbpf.btf__type_by_id(this.#types, id), "read one of the kernel's types");
    const [name = 0, info = 0, inner = 0] = new Uint32Array(libbpf.view(pointer, 12));
    return {
      pointer,
      name: libbpf.btf__name_by_offset(this.#types, name),
      kind: (info >> 24) & 31,
      count: info & 0xffff,
      inner,
    };
  }
}
