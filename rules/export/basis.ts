import type { ExportedFile } from "../../schemas/records/state.ts";
import type { Allowlist, Invalidations } from "../allowlist/compiled.ts";
import { digestsByEntry } from "../allowlist/listed-digests.ts";
import { collect } from "../collections/lists.ts";
import { tagOf } from "../revocation/tag-links.ts";
import { unique } from "../text/order.ts";
import type { Copy } from "./objects.ts";

// What it takes to tell whether a copy is revoked or has expired, with or without its file.

export type Basis = NonNullable<ExportedFile["basis"]>;
type Facts = Basis["copies"][number];

export function factsOf(allowlist: Allowlist, { path }: Copy): Facts {
  const { name, terms } = allowlist;
  const entries = digestsByEntry(allowlist);
  const digests = entries.flatMap((it) => it.digests.map(({ digest }) => digest));
  const literals = collect(entries, ({ rule }) => rule.image.literal);
  const tags = collect(literals, (it) => (it.tag && !it.digest ? tagOf(it) : undefined));
  const lapsesAt = terms.admitsAfterExpiry ? undefined : terms.expiresAt;
  return { path, name, lists: unique([...digests, ...tags]), lapsesAt };
}

/** GKE cannot refuse one image of several, so an allowlist that lists a revoked digest or tag goes whole. */
export function revocationOf({ name, lists }: Facts, { allowlists, images }: Invalidations): string | undefined {
  const own = allowlists.get(name);
  if (own) return `it ${own.why}`;
  const listed = lists.find((it) => images.has(it));
  return listed && `it lists ${listed}, which ${images.get(listed)?.why}`;
}
