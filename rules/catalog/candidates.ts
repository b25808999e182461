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

type InWaves = Pick<ClusterSettings, "waves">;

/** A cluster whose settings name no wave takes no candidate. */
function hasReached({ groups }: Candidate, { source }: Entry, { waves = {} }: InWaves): boolean {
  return groups.some((group) => group === waves[source]);
}

export function candidateFor(entry: Entry, settings: InWaves): Candidate | undefined {
  return entry.candidates?.findLast((it) => hasReached(it, entry, settings));
}

export function isHalted({ candidates }: Pick<Entry, "candidates">): boolean {
  return candidates?.at(-1)?.halt !== undefined;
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
export function forWave(entry: Signed<Entry>, settings: InWaves): Signed<Entry> {
  return withCandidate(entry, hashOf(candidateFor(entry.value, settings)?.content));
}

/** The view of that candidate if it has reached the cluster's wave, and otherwise of the newest version that has. */
export function withinWave(entry: Signed<Entry>, hash: string | undefined, settings: InWaves): Signed<Entry> {
  const view = withCandidate(entry, hash);
  const shown = candidateIn(view.value);
  return !shown || hasReached(shown, entry.value, settings) ? view : forWave(entry, settings);
}

/** The hash by which `withCandidate` finds a view again. */
export function candidateHash(view: Signed<Entry> | undefined): string | undefined {
  return view && hashOf(candidateIn(view.value)?.content);
}

/** What a gateway calls one version in an entry, when it gives that to a node. */
export function versionId(envelope: string | Uint8Array, candidate: string | undefined): string {
  return candidate === undefined ? sha256(envelope) : sha256(`${sha256(envelope)} ${candidate}`);
}
