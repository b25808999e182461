import type { Signed } from "../../../rules/catalog/envelope.ts";
import { type Compiled, compileEntry } from "../../../rules/sync/content.ts";
import type { Entry } from "../../../schemas/catalog.ts";

const compiled = new WeakMap<Signed<Entry>, Compiled>();

/** Compiles an entry the first time that it is asked for. */
export function compileOnce(entry: Signed<Entry>): Compiled {
  const result = compiled.get(entry) ?? compileEntry(entry.value);
  compiled.set(entry, result);
  return result;
}
