import type { Allowlist } from "../../../rules/allowlist/compiled.ts";
import { DormantAllowlist } from "../../../rules/allowlist/dormant.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import { type Compiled, compileEntry, compileNamed } from "../../../rules/sync/content.ts";
import type { Entry } from "../../../schemas/catalog.ts";

const compiled = new WeakMap<Signed<Entry>, Compiled>();

/** Compiles an entry the first time that it is asked for, to know that it can, and keeps its allowlists dormant. */
export function compileOnce(entry: Signed<Entry>): Compiled {
  const known = compiled.get(entry);
  if (known) return known;
  const whole = compileEntry(entry.value);
  const result =
    whole.error === undefined ? { allowlists: whole.allowlists.map((it) => dormant(it, entry.value)) } : whole;
  compiled.set(entry, result);
  return result;
}

function dormant({ name, terms, keys }: Allowlist, entry: Entry): Allowlist {
  return new DormantAllowlist({ name, terms, keys }, () => compileNamed(entry, name));
}
