import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import { type Signed, seal, tryOpen } from "../../rules/catalog/envelope.ts";
import { isDueAgain } from "../../rules/catalog/next-entry.ts";
import { indexParts, omission } from "../../rules/catalog/source-index.ts";
import { isCatalogued } from "../../rules/documents/file-names.ts";
import { withoutUnset } from "../../rules/documents/values.ts";
import { type IndexPart, records } from "../../schemas/catalog.ts";
import { catalogKeys } from "../../schemas/subjects.ts";
import type { Hint } from "../../schemas/work.ts";
import type { Clients, Source } from "../function.ts";
import { sendHint } from "../triggers.ts";
import type { Catalogued } from "./survey.ts";

interface PublishedPart {
  part?: Signed<IndexPart>;
  revision: number;
}

/** Lists a source once, sends a hint for each file that the catalog has wrong, and signs the listing if it is new. */
export async function reconcileSource(
  source: Source,
  catalogued: Map<string, Catalogued>,
  clients: Clients,
): Promise<void> {
  const { name } = source.config;
  const listedAt = clients.now();
  const listed = new Map([...(await source.bucket.list())].filter(([path]) => isCatalogued(path)));
  const parts = indexParts(name, listed.keys(), listedAt);
  const published = await readIndex(name, parts.length, clients);
  const previous = published.flatMap(({ part }) => part ?? []);

  const rechecks: string[] = [];
  const hints = [...new Set([...listed.keys(), ...catalogued.keys()])].flatMap((path): Omit<Hint, "version"> | [] => {
    const entry = catalogued.get(path);
    // Clusters take an entry dated before an index that omits it for a deleted file's. A slow clock can make one.
    const reissue =
      entry?.version !== undefined && entry.generation < (omission(previous, path)?.value.generation ?? 0);
    const isWrong = !entry || entry.mustRewrite || entry.version !== listed.get(path);
    if (!isWrong && entry.entry && isDueAgain(entry.entry, listedAt, clients.config.reconcileEvery))
      rechecks.push(path);
    if (reissue) return { source: name, path, reissue };
    return isWrong
      ? { source: name, path, found: { at: listedAt, revision: entry?.revision ?? 0, listed: listed.get(path) } }
      : [];
  });
  const due = [...hints, ...rechecks.map((path) => ({ source: name, path, recheck: true }))];
  await pMap(due, (hint) => sendHint(clients.bus, hint), { concurrency: 64 });
  if (hints.length > 0) clients.log.info({ source: name, files: hints.length }, "found files to bring up to date");
  // The old index is what shows that an entry needs reissuing, so it stays until that has worked.
  if (hints.some(({ reissue }) => reissue)) return;

  await writeIndex(parts, published, hints.length > 0, clients);
  for (let spare = published.length - 1; spare >= parts.length; spare--) {
    const { part, revision = 0 } = published[spare] ?? {};
    const isOlder = (part?.value.generation ?? 0) < listedAt;
    if (isOlder) await clients.catalog.forget(catalogKeys.indexPart(name, spare), revision);
  }
}

/** Reads `count` parts, and any beyond them that a larger listing left. */
async function readIndex(source: string, count: number, { catalog, keys }: Clients): Promise<PublishedPart[]> {
  const published: PublishedPart[] = [];
  for (;;) {
    const { bytes, revision } = await catalog.get(catalogKeys.indexPart(source, published.length));
    if (!bytes && published.length >= count) return published;
    const part = tryOpen(records.indexPart, bytes, keys.keyring);
    const isInPlace = part?.value.source === source && part.value.part === published.length;
    published.push({ part: isInPlace ? part : undefined, revision });
  }
}

async function writeIndex(
  parts: IndexPart[],
  published: PublishedPart[],
  foundChange: boolean,
  clients: Clients,
): Promise<void> {
  const { catalog, keys } = clients;
  const undated = (part?: IndexPart) => withoutUnset({ ...part, generation: undefined });
  for (const part of parts) {
    const { part: before, revision = 0 } = published[part.part] ?? {};
    const isSame = before?.keyId === keys.signer.keyId && isDeepStrictEqual(undated(before.value), undated(part));
    const isOvertaken = (before?.value.generation ?? 0) >= part.generation;
    if (isOvertaken || (isSame && !foundChange)) continue;
    await catalog.put(
      catalogKeys.indexPart(part.source, part.part),
      seal(records.indexPart, part, keys.signer),
      revision,
    );
  }
}
