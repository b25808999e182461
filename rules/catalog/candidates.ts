import type { Candidate, ClusterSettings, Content, Entry } from "../../schemas/records/catalog.ts";
import { unique } from "../text/order.ts";
import type { Signed } from "./envelope.ts";
import { sha256 } from "./keys.ts";

// In a source with waves, one signed entry has every version of a file that some wave should have. A cluster reads it
// through a view, whose `content` is the version that it has chosen.

export function hashOf(content: Content | undefined): string | undefined {
  return content?.upload.sha256;
}

/** Oldest first. */
export function versionsIn({ content, candidates = [] }: Pick<Entry, "content" | "candidates">): Content[] {
  return [...(content ? [content] : []), ...candidates.map((it) => it.content)];
}

/** The entry once for each of its versions, as if it had only that. */
export function eachVersionOf(entry: Entry): Entry[] {
  return versionsIn(entry).map((content) => ({ ...entry, content }));
}

/** Of their documents. */
export function namesIn(versions: readonly Content[]): string[] {
  return unique(versions.flatMap(({ documents }) => documents.map(({ name }) => name)));
}

/** A cluster whose settings name no wave takes no candidate. */
export function candidateFor(
  { source, candidates }: Entry,
  { waves }: Pick<ClusterSettings, "waves">,
): Candidate | undefined {
  const wave = waves && Object.hasOwn(waves, source) ? waves[source] : undefined;
  return candidates?.findLast((it) => wave !== undefined && it.wave >= wave);
}

/** The candidate that a view shows, if it shows one. */
export function candidateIn({ content, candidates }: Entry): Candidate | undefined {
  return candidates?.find((it) => it.content === content);
}

const families = new WeakMap<Signed<Entry>, { plain: Signed<Entry>; views: Signed<Entry>[] }>();

/** The entry with the candidate of that hash as its content, or else as it was signed. Each view is made once. */
export function withCandidate(entry: Signed<Entry>, hash: string | undefined): Signed<Entry> {
  const { candidates } = entry.value;
  if (!candidates) return entry;
  let family = families.get(entry);
  if (!family) {
    family = {
      plain: entry,
      views: candidates.map(({ content }) => ({ ...entry, value: { ...entry.value, content } })),
    };
    for (const member of [entry, ...family.views]) families.set(member, family);
  }
  return family.views.find(({ value }) => hashOf(value.content) === hash) ?? family.plain;
}

/** The newest version that has reached a cluster's wave. */
export function forWave(entry: Signed<Entry>, settings: Pick<ClusterSettings, "waves">): Signed<Entry> {
  return withCandidate(entry, hashOf(candidateFor(entry.value, settings)?.content));
}

/** The view of that candidate if it has reached the cluster's wave, and otherwise of the newest version that has. */
export function withinWave(entry: Signed<Entry>, hash: string | undefined, settings: Pick<ClusterSettings, "waves">) {
  const [view, reached] = [withCandidate(entry, hash), candidateFor(entry.value, settings)];
  const shown = candidateIn(view.value);
  return !shown || (reached && shown.wave >= reached.wave) ? view : forWave(entry, settings);
}

/** The hash by which `withCandidate` finds a view again. */
export function candidateHash(view: Signed<Entry> | undefined): string | undefined {
  return view && hashOf(candidateIn(view.value)?.content);
}

/** What a gateway calls one version in an entry, when it gives that to a node. */
export function versionId(envelope: string | Uint8Array, candidate: string | undefined): string {
  return candidate === undefined ? sha256(envelope) : sha256(`${sha256(envelope)} ${candidate}`);
}
