import type { Allowlist, IndexKeys, Terms } from "./compiled.ts";

/**
 * An allowlist that keeps only what an index needs, until a pod is first held against it. Of ten thousand, a cluster's
 * pods touch few, and a compiled one takes ten times the memory of its file.
 */
export class LazyAllowlist implements Allowlist {
  readonly name: string;
  readonly terms: Terms;
  readonly keys: IndexKeys;
  readonly #compile: () => Allowlist;
  #compiled: Allowlist | undefined;

  constructor({ name, terms, keys }: Pick<Allowlist, "name" | "terms" | "keys">, compile: () => Allowlist) {
    this.name = name;
    this.terms = terms;
    this.keys = keys;
    this.#compile = compile;
  }

  get document() {
    return this.#awake.document;
  }

  get exemptions() {
    return this.#awake.exemptions;
  }

  get initContainers() {
    return this.#awake.initContainers;
  }

  get containers() {
    return this.#awake.containers;
  }

  get volumes() {
    return this.#awake.volumes;
  }

  get pins() {
    return this.#awake.pins;
  }

  get #awake(): Allowlist {
    this.#compiled ??= this.#compile();
    return this.#compiled;
  }
}

/** The same allowlist, on other terms. It stays lazy. */
export function withTerms(allowlist: Allowlist, changes: Partial<Terms>): Allowlist {
  const { name, keys, terms } = allowlist;
  return new LazyAllowlist({ name, keys, terms: { ...terms, ...changes } }, () => allowlist);
}
