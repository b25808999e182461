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
    return this.#allowlist.document;
  }

  get exemptions() {
    return this.#allowlist.exemptions;
  }

  get initContainers() {
    return this.#allowlist.initContainers;
  }

  get containers() {
    return this.#allowlist.containers;
  }

  get volumes() {
    return this.#allowlist.volumes;
  }

  get pins() {
    return this.#allowlist.pins;
  }

  get isCompiled(): boolean {
    return this.#compiled !== undefined;
  }

  get #allowlist(): Allowlist {
    this.#compiled ??= this.#compile();
    return this.#compiled;
  }
}

/** Whether all of it can be read at no cost. */
export function isCompiled(allowlist: Allowlist): boolean {
  return !(allowlist instanceof LazyAllowlist) || allowlist.isCompiled;
}

/** The same allowlist, on other terms. It stays lazy. */
export function withTerms(allowlist: Allowlist, changes: Partial<Terms>): Allowlist {
  const { name, keys, terms } = allowlist;
  return new LazyAllowlist({ name, keys, terms: { ...terms, ...changes } }, () => allowlist);
}
