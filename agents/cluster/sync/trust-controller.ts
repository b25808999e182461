import { isDeepStrictEqual } from "node:util";
import { type Controller, defineController } from "../../../clients/control/controller.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import { records } from "../../../schemas/nats/records.ts";
import type { LearnedTags } from "../../../schemas/records/cluster-state.ts";
import { changesOf } from "../runtime/changes.ts";
import type { Write } from "../runtime/writes.ts";
import { draftSecret, holdsRecord, holdsRevocation, secretNames } from "../state/secrets.ts";
import type { StoredCatalog } from "../state/stored-catalog.ts";
import type { LeaderPorts } from "./ports.ts";

type Ports = Pick<LeaderPorts, "catalog" | "secrets" | "tags">;

/** Stores the key list and the revocations. No file is stored while it has anything left to do. */
export function trustController(
  ports: Ports & Pick<LeaderPorts, "config" | "readStored" | "revoked" | "signal">,
): Controller {
  const { catalog, config, readStored, revoked, secrets, signal, tags } = ports;
  // A run reads every Secret, so the files' own, of which thousands may be written in a row, must not start one.
  const isOwn = (name: string) => name === secretNames.keyList || holdsRevocation(name);
  return defineController({
    name: "trust",
    watches: [catalog, changesOf(secrets, isOwn), revoked, tags],
    resyncMs: config.intervals.resync,
    warning: "cannot store the keys or the revocations, and will try again",
    desired: () => trustWrites(readStored(), ports),
    async apply(writes) {
      for (const { run } of writes) if (!signal.aborted) await run();
    },
  });
}

/**
 * What brings the mirror and the Secrets both to the newer of their records, in order. The settings are stored with the
 * files. A revocation and its tags are one write, so no replica has it without them.
 */
export function trustWrites(stored: StoredCatalog, { catalog, secrets, tags }: Ports): Write[] {
  const [{ keyList, revocations, settings }, { mirror }] = [stored, catalog];
  type Dated = Signed<{ generation: number }>;
  const offer = (key: string, ours: Dated, theirs: Dated | undefined) => {
    if (ours.value.generation > (theirs?.value.generation ?? 0)) catalog.receive(key, ours.bytes);
  };
  if (keyList) offer(records.keyList.key(), keyList, mirror.keyList);
  for (const it of revocations.values())
    offer(records.revocation.key(it.value), it, mirror.revocations.get(it.value.target));
  if (settings) offer(records.clusterSettings.key(settings.value), settings, mirror.settings);
  tags.update(
    [...mirror.revocations.values()].map(({ value }) => value),
    stored,
  );

  function write(name: string, signed: Signed<unknown> | undefined, learned?: LearnedTags): Write[] {
    const secret = secrets.get(name);
    if (!signed || (holdsRecord(secret, signed.bytes) && isDeepStrictEqual(secret?.learned, learned))) return [];
    return [{ subject: name, run: () => secrets.put(draftSecret(name, { record: signed.bytes, learned })) }];
  }
  return [
    ...write(secretNames.keyList, mirror.keyList),
    ...[...mirror.revocations].flatMap(([target, it]) =>
      write(secretNames.revocation(target), it, tags.learnedFor(target)),
    ),
  ];
}
