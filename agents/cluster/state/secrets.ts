import * as z from "zod";
import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { type Draft, resources } from "../../../clients/kubernetes/resources.ts";
import { parseJson } from "../../../rules/catalog/envelope.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { fileId } from "../../../rules/sync/paths.ts";
import type { FileRef } from "../../../schemas/catalog.ts";
import { type FileNotes, fileNotes, type LearnedTags, learnedTags } from "../../../schemas/cluster-state.ts";
import { managedByLabel, syncMarkerPrefix } from "../../../schemas/markers.ts";
import type { AgentContext } from "../context.ts";

// The sync role writes these Secrets and admission reads them, so admission needs no NATS.

export interface StateSecret {
  /** A signed record, exactly as the catalog had it. */
  record?: Uint8Array;
  notes?: FileNotes;
  /** Beside an image's revocation. */
  learned?: LearnedTags;
}

const stateLabel = `${syncMarkerPrefix}state`;
const secretData = z
  .object({ record: z.string().optional(), notes: z.string().optional(), tags: z.string().optional() })
  .catch({});

const revocationPrefix = "hallpass-revocation-";

export function holdsRevocation(secret: string): boolean {
  return secret.startsWith(revocationPrefix);
}

export const secretNames = {
  keyList: "hallpass-keys",
  settings: "hallpass-settings",
  revocation: (target: string) => revocationPrefix + sha256(target).slice(0, 32),
  file: (file: FileRef) => `hallpass-file-${sha256(fileId(file)).slice(0, 32)}`,
};

export function reflectSecrets(
  { api, config, log }: Pick<AgentContext, "api" | "config" | "log">,
  onChange: () => void,
): Reflector<StateSecret> {
  const resource = { ...resources.secrets, namespace: config.namespace };
  return new Reflector({ api, log, resource, labelSelector: stateLabel, read: readSecret, onChange });
}

export function draftSecret(name: string, { record, notes, learned }: StateSecret): Draft {
  const encode = (bytes: Uint8Array | string) => Buffer.from(bytes).toString("base64");
  return {
    metadata: { name, labels: { [stateLabel]: "v1", [managedByLabel]: "hallpass" } },
    data: {
      record: record && encode(record),
      notes: notes && encode(JSON.stringify(notes)),
      tags: learned && encode(JSON.stringify(learned)),
    },
  };
}

export function readSecret({ metadata, data }: Draft): StateSecret {
  const { record, notes, tags } = secretData.parse(data);
  return {
    record: record ? Buffer.from(record, "base64") : undefined,
    notes: notes ? readNotes(notes, metadata.name) : undefined,
    learned: tags ? readTags(tags) : undefined,
  };
}

/** Damage here must not cost the revocation beside it. */
function readTags(encoded: string): LearnedTags | undefined {
  try {
    return parseJson(learnedTags, Buffer.from(encoded, "base64"), "a revocation's tags");
  } catch {
    return undefined;
  }
}

/** A copy under another name is nobody's notes, so that each file has one Secret. */
function readNotes(encoded: string, secret: string): FileNotes | undefined {
  try {
    const notes = parseJson(fileNotes, Buffer.from(encoded, "base64"), "a file's notes");
    return secretNames.file(notes) === secret ? notes : undefined;
  } catch {
    return undefined;
  }
}
