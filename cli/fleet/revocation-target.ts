import type { Clients } from "../../functions/runtime/function.ts";
import { mentioning, readRecord } from "../../functions/runtime/records.ts";
import { isDocumentFile } from "../../rules/documents/file-names.ts";
import { isImage } from "../../rules/revocation/invalidations.ts";
import { filesInstalledAs, hasHash, type Mistake, mistakenHash, mistakenName } from "../../rules/revocation/targets.ts";
import { records } from "../../schemas/nats/records.ts";
import { fileFilter } from "../../schemas/nats/subjects.ts";
import type { Entry } from "../../schemas/records/catalog.ts";

// This runs before a revocation is written, so it reads only what the target could be mistaken for.

export type Stores = Pick<Clients, "catalog" | "config" | "keys" | "now" | "state">;

/** What a target names, if that is not something that can be revoked. */
export async function findMistake(target: string, stores: Stores): Promise<Mistake | undefined> {
  if (isImage({ target })) return mistakenHash(await filesWithHash(target.slice(-64), stores));
  const everywhere = async (text: string) => mistakenName(target, await mentioning(text, records.entry, stores));
  if (isDocumentFile(target)) return everywhere(target.slice(target.lastIndexOf("/") + 1));

  const filters = stores.config.sources
    .filter(({ kinds }) => kinds.some((kind) => kind !== "WorkloadAllowlist"))
    .map(({ name }) => fileFilter({ source: name, path: "", below: true }));
  const entries = await Promise.all(filters.map((filter) => mentioning(target, records.entry, stores, filter)));
  // Another source may have an allowlist of the same name.
  return mistakenName(target, entries.flat()) && everywhere(target);
}

async function filesWithHash(hex: string, stores: Stores): Promise<Entry[]> {
  const [entries, statuses] = await Promise.all([
    mentioning(hex, records.entry, stores),
    mentioning(hex, records.clusterStatus, stores),
  ]);
  const files = entries.filter((entry) => hasHash(entry, hex));
  if (files.length > 0) return files;
  const installed = filesInstalledAs(
    statuses.map(({ report }) => report),
    hex,
  );
  return Promise.all(
    installed.map(
      async (file) => (await readRecord(records.entry, file, stores)).value ?? { ...file, generation: 0, trust: "" },
    ),
  );
}
