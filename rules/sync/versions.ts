import type { Entry, IndexPart } from "../../schemas/records/catalog.ts";
import type { FileNotes } from "../../schemas/records/cluster-state.ts";
import type { Signed } from "../catalog/envelope.ts";

/** What a cluster knows of one file. */
interface Knowledge {
  /** What it has installed. */
  held?: Signed<Entry>;
  /** What the catalog last said. */
  heard?: Signed<Entry>;
  /** A signed index that does not list the file. */
  omission?: Signed<IndexPart>;
  floor?: FileNotes["floor"];
}

export interface Versions {
  /** The newest entry to obey. */
  newest?: Signed<Entry>;
  /** The installed content, if it may stay should the newest have none that can be installed. */
  fallback?: Signed<Entry>;
  floor?: FileNotes["floor"];
}

/** Installed content goes on a signed removal, a newer index or a change of trust, and never on silence. */
export function usableVersions({ held, heard, omission, floor }: Knowledge): Versions {
  const marks = [held, heard, omission].flatMap((record) =>
    record ? { generation: record.value.generation, keyId: record.keyId } : [],
  );
  const [highest] = [...(floor ? [floor] : []), ...marks].sort((a, b) => b.generation - a.generation);

  const survives = (record?: Signed<Entry>) =>
    record !== undefined && record.value.generation >= (omission?.value.generation ?? 0);
  const kept = survives(held) ? held : undefined;
  const newest = heard && heard.value.generation >= (highest?.generation ?? 0) ? heard : kept;
  const isWithdrawn = (old: Entry, now: Entry) =>
    old.trust !== now.trust || old.generation < (now.removal?.generation ?? 0);
  const fallback = kept?.value.content && newest && !isWithdrawn(kept.value, newest.value) ? kept : undefined;
  return { newest, fallback, floor: highest };
}

/** A file as the cluster stores it. */
export interface StoredFile {
  notes: FileNotes;
  entry?: Signed<Entry>;
}
