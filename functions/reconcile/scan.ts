import { isHalted } from "../../rules/catalog/candidates.ts";
import { describedVersion } from "../../rules/catalog/next-entry.ts";
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import { isCatalogued } from "../../rules/documents/file-names.ts";
import { records } from "../../schemas/nats/records.ts";
import { fileOfKey } from "../../schemas/nats/subjects.ts";
import { type Entry, removalRetentionMs } from "../../schemas/records/catalog.ts";
import type { StatusReport } from "../../schemas/records/reports.ts";
import { sampleReports } from "../reports/sample.ts";
import type { Clients, Source } from "../runtime/function.ts";

/** What the catalog says of a file. */
export interface CatalogFile {
  /** None for a removed file. */
  version: string | undefined;
  revision: number;
  /** Absent if it does not verify. */
  entry: Entry | undefined;
  /** It does not verify, or was made with another key or under other settings. */
  mustRewrite: boolean;
}

/** A source's files by path, and what some clusters had reported before those were read. */
export type SourceScan = Map<string, CatalogFile> & { reports?: StatusReport[] };

/** By source. */
type CatalogScan = Map<string, SourceScan>;

export function entriesIn(scan: CatalogScan): Entry[] {
  return [...scan.values()].flatMap((files) => [...files.values()].flatMap(({ entry }) => entry ?? []));
}

/** Reads and verifies every entry. It clears out old removals and releases, and keys that are no file's. */
export async function scanCatalog(clients: Clients): Promise<CatalogScan> {
  const { catalog, keys, sources, log, now } = clients;
  const reports = [...(await sampleReports(clients)).values()].flat();
  const scan: CatalogScan = new Map([...sources.keys()].map((name) => [name, Object.assign(new Map(), { reports })]));
  const junk = new Map<string, number>();
  for await (const { key, bytes, revision } of catalog.values()) {
    if (key.startsWith("releases.") && !isLiveRelease({ key, bytes }, clients)) junk.set(key, revision);
    if (!key.startsWith("files.")) continue;
    const file = fileOfKey(key);
    if (!file || !isCatalogued(file.path)) {
      junk.set(key, revision);
      continue;
    }
    const source = sources.get(file.source);
    if (!source) continue;

    const entry = tryVerifyRecord(records.entry, { key, bytes }, keys);
    if (!entry) log.warn(file, "a catalog entry does not verify, and will be rewritten");
    const version = entry && describedVersion(entry.value);
    if (entry && now() > records.entry.expiresAt(entry.value)) {
      junk.set(key, revision);
      continue;
    }
    scan.get(file.source)?.set(file.path, {
      version,
      revision,
      entry: entry?.value,
      mustRewrite: entry?.keyId !== keys.signer.keyId || (version !== undefined && isOutdated(entry.value, source)),
    });
  }
  for (const [key, revision] of junk) await catalog.forget(key, revision);
  return scan;
}

/** Once a source has no waves, a rollout that is not halted has nothing to wait for. */
function isOutdated(entry: Entry, { trustHash, config }: Source): boolean {
  const isStranded = entry.candidates && config.waves.length === 0 && !entry.refusal && !isHalted(entry);
  return entry.trust !== trustHash || Boolean(isStranded);
}

/** No hold lasts longer than a removal is kept. */
function isLiveRelease(found: { key: string; bytes: Uint8Array }, { keys, now }: Clients): boolean {
  const release = tryVerifyRecord(records.holdRelease, found, keys);
  return release !== undefined && now() < release.value.generation + removalRetentionMs;
}
