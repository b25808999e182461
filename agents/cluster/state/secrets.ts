import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import type { Draft } from "../../../clients/kubernetes/resources.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { fileId } from "../../../rules/catalog/paths.ts";
import { syncMarkerPrefix } from "../../../schemas/kubernetes/markers.ts";
import type { FileRef } from "../../../schemas/records/catalog.ts";
import { type FileNotes, fileNotes, type LearnedTags, learnedTags } from "../../../schemas/records/cluster-state.ts";
import { type HoldNotes, holdNotes } from "../../../schemas/records/holds.ts";
import type { CachePorts } from "../runtime/ports.ts";
import { bytesIn, jsonIn, ownSecret, secretsIn } from "./secret-data.ts";

// The sync role writes these Secrets and admission reads them, so admission needs no NATS.

export interface StateSecret {
  /** A signed record, exactly as the catalog had it. */
  record?: Uint8Array;
  notes?: FileNotes;
  /** Beside an image's revocation. */
  learned?: LearnedTags;
  /** Beside a held entry, with the signed settings that it was in force under. */
  hold?: HoldNotes;
  settings?: Uint8Array;
}

const stateLabel = `${syncMarkerPrefix}state`;

const revocationPrefix = "hallpass-revocation-";

export function holdsRevocation(secret: string): boolean {
  return secret.startsWith(revocationPrefix);
}

const holdPrefix = "hallpass-hold-";

export function isHoldSecret(secret: string): boolean {
  return secret.startsWith(holdPrefix);
}

export const secretNames = {
  keyList: "hallpass-keys",
  settings: "hallpass-settings",
  revocation: (target: string) => revocationPrefix + sha256(target).slice(0, 32),
  hold: (key: string) => holdPrefix + key,
  file: (file: FileRef) => `hallpass-file-${sha256(fileId(file)).slice(0, 32)}`,
};

export function watchSecrets(ports: CachePorts): Reflector<StateSecret> {
  return new Reflector(ports, { resource: secretsIn(ports.config.namespace), labelSelector: stateLabel }, readSecret);
}

export function draftSecret(name: string, { record, notes, learned, hold, settings }: StateSecret): Draft {
  return ownSecret(name, { record, notes, tags: learned, hold, settings }, { [stateLabel]: "v1" });
}

/** Each part is read by itself, so that damaged tags do not cost the revocation beside them. */
export function readSecret(secret: Draft): StateSecret {
  const notes = jsonIn(secret, "notes", fileNotes);
  return {
    record: bytesIn(secret, "record"),
    // A copy under another name is nobody's notes, so that each file has one Secret.
    notes: notes && secretNames.file(notes) === secret.metadata.name ? notes : undefined,
    learned: jsonIn(secret, "tags", learnedTags),
    hold: jsonIn(secret, "hold", holdNotes),
    settings: bytesIn(secret, "settings"),
  };
}

export function holdsRecord(secret: StateSecret | undefined, bytes: Uint8Array | undefined): boolean {
  const record = secret?.record;
  return record === bytes || (record !== undefined && bytes !== undefined && Buffer.compare(record, bytes) === 0);
}
