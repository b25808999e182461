import type { SynchronizerSpec } from "../../schemas/documents/synchronizer.ts";
import type { ClusterSettings, Entry, FileRef } from "../../schemas/records/catalog.ts";
import type { ProposedFile } from "../../schemas/records/preview.ts";
import { forWave } from "../catalog/candidates.ts";
import type { Signed } from "../catalog/envelope.ts";
import { anySelects, fileId } from "../catalog/paths.ts";
import { Approval } from "../sync/approval.ts";
import { allowlistNames } from "../sync/content.ts";
import { requestsOf } from "../sync/requests.ts";
import type { StoredFile } from "../sync/versions.ts";

interface Change {
  /** By file id. */
  stored: ReadonlyMap<string, StoredFile>;
  synchronizers: readonly SynchronizerSpec[];
  before: ClusterSettings;
  after: ClusterSettings;
  proposed: readonly ProposedFile[];
}

/** The files that a cluster would have once every hold had ended, by id. One that does not change is the same object. */
export function filesAfter({ stored, synchronizers, before, after, proposed }: Change): Map<string, StoredFile> {
  const [wasWanted, isWanted] = [wantedUnder(before, synchronizers), wantedUnder(after, synchronizers)];
  const approval = new Approval(after);
  // What only a deleted synchronizer keeps will go anyway, and not by this change.
  const stays = (file: FileRef) => isWanted(file) || (approval.allows(file) && !wasWanted(file));
  const staying = new Map(
    before === after
      ? stored
      : [...stored].flatMap(([id, file]) => {
          const entry = file.entry && forWave(file.entry, after);
          const moves = entry && entry !== forWave(entry, before);
          return stays(file.notes) ? [[id, moves ? { ...file, entry } : file] as const] : [];
        }),
  );

  const [replaced, added] = [new Map<string, StoredFile>(), new Map<string, StoredFile>()];
  for (const { documents, places } of proposed) {
    for (const place of places) {
      const installed = staying.get(fileId(place))?.entry?.value.content;
      // The images that the pipeline has verified tie an index's revocation to its manifests.
      const images = [...(installed?.images ?? []), ...place.images];
      if (installed) replaced.set(fileId(place), unsignedFile({ ...place, images }, documents));
      else if (isWanted(place)) added.set(fileId(place), unsignedFile(place, documents));
    }
  }

  // An index keeps the first of two namesakes, and it is the new version that is asked about.
  const files = new Map([...replaced, ...[...staying].filter(([id]) => !replaced.has(id))]);
  const taken = new Set([...files.values()].flatMap(namesIn));
  for (const [id, file] of added) {
    if (namesIn(file).some((name) => taken.has(name))) continue;
    for (const name of namesIn(file)) taken.add(name);
    files.set(id, file);
  }
  return files;
}

export function namesIn({ entry }: StoredFile): string[] {
  return allowlistNames(entry?.value);
}

function wantedUnder(settings: ClusterSettings, synchronizers: readonly SynchronizerSpec[]) {
  const approval = new Approval(settings);
  const selectors = [...synchronizers, { allowlistPaths: settings.alwaysInstall }]
    .flatMap((spec) => requestsOf(spec, settings, approval))
    .flatMap(({ selections }) => selections);
  return anySelects(selectors);
}

/** It has no bytes, so it could never be stored and then obeyed. */
function unsignedFile(
  { source, path, requires, images }: ProposedFile["places"][number],
  documents: ProposedFile["documents"],
): StoredFile {
  const content = { upload: { version: "", checkedAt: "" }, documents, warnings: [], images, requires };
  const entry: Signed<Entry> = {
    value: { source, path, generation: 1, trust: "", content },
    keyId: "",
    bytes: new Uint8Array(),
  };
  return { notes: { version: 1, source, path, claims: [], failedNames: [] }, entry };
}
