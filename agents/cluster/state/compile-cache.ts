import type { Allowlist } from "../../../rules/allowlist/compiled.ts";
import { LazyAllowlist } from "../../../rules/allowlist/lazy.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import { linksInAllowlist, type TagLink } from "../../../rules/revocation/tag-links.ts";
import { type Compiled, compileEntry, compileNamed } from "../../../rules/sync/content.ts";
import type { Entry } from "../../../schemas/records/catalog.ts";

const compiled = new WeakMap<Signed<Entry>, Compiled>();
/** Noted while an entry is compiled anyway, so that a revocation need wake no allowlist. */
const tagLinks = new WeakMap<Signed<Entry>, TagLink[]>();

/** Compiles an entry the first time that it is asked for, to know that it can, and keeps its allowlists lazy. */
export function compileOnce(entry: Signed<Entry>): Compiled {
  const known = compiled.get(entry);
  if (known) return known;
  const whole = compileEntry(entry.value);
  const result =
    whole.error === undefined ? { allowlists: whole.allowlists.map((it) => lazy(it, entry.value)) } : whole;
  compiled.set(entry, result);
  const links = whole.allowlists.flatMap(linksInAllowlist);
  if (links.length > 0) tagLinks.set(entry, links);
  return result;
}

export function linksInEntry(entry: Signed<Entry>): TagLink[] {
  compileOnce(entry);
  return tagLinks.get(entry) ?? [];
}

function lazy({ name, terms, keys }: Allowlist, entry: Entry): Allowlist {
  return new LazyAllowlist({ name, terms, keys }, () => compileNamed(entry, name));
}
