import * as z from "zod";
import { problem } from "../problem.ts";
import { fileChange } from "./changes.ts";
import { signedType } from "./envelope.ts";
import { approval, missingApprovals, seenSignature, signed, signerIds } from "./signatures.ts";

// The catalog's records. Readers drop fields that they do not know, so a later release may add some. An addition that
// narrows what is admitted must also be named in `requires`, which makes an older cluster refuse the content.

/** The previous generation plus 1, or NATS's time in milliseconds if that is higher. */
export const generation = z.int().positive();

/** How long the catalog and clusters keep a record of a deleted file. After that the index alone says that it is gone. */
export const removalRetentionMs = 30 * 24 * 60 * 60 * 1000;

/** A file in a source. */
export const fileRef = z.object({ source: z.string(), path: z.string() });
export type FileRef = z.infer<typeof fileRef>;

/** The pipeline's keys. It is the only record that the root key signs. */
export const keyList = z.object({
  generation,
  /** Ed25519 public keys, as base64 of their SPKI form. */
  keys: z.array(z.string()),
});

const sourceLocation = z.object({
  name: z.string(),
  /** `s3://name`, `gs://name` or `git://source`. A folder has none. */
  bucket: z.string().optional(),
  /** Empty, or ending in a slash. Paths in the catalog are relative to it. */
  prefix: z.string(),
  default: z.boolean(),
});

/** Limits on the allowlists below a path, which is written as a synchronizer would write it. */
const binding = z.object({
  path: z.string(),
  namespaces: z.array(z.string()).optional(),
  serviceAccounts: z.array(z.string()).optional(),
  registries: z.array(z.string()).optional(),
});

/** How long a source's files are held. Each must have passed the trust settings, or have no signer but these. */
const holdTerms = z.object({ source: z.string(), ms: z.int(), trust: z.string(), signers: signerIds.optional() });
export type HoldTerms = z.infer<typeof holdTerms>;

/** What one cluster may and must install. */
export const clusterSettings = z.object({
  cluster: z.string(),
  generation,
  sources: z.array(sourceLocation),
  /** One list for each level that sets any. A path must be approved in all of them. */
  approvedPaths: z.array(z.array(z.string())).min(1),
  alwaysInstall: z.array(z.string()),
  bindings: z.array(binding).default([]),
  holds: z.array(holdTerms).default([]),
  /** For each source that has waves, the group by which the cluster is in one. It is empty for those that come last. */
  waves: z.record(z.string(), z.string()).optional(),
  /** No name is known yet, so settings with any here are from a later release and are not obeyed. */
  requires: z.array(z.never()).optional(),
});

export const upload = z.object({
  /** The source's token for this state of the file, such as an ETag. It is only ever compared for equality. */
  version: z.string(),
  /** The bucket's own name for the object's version, where it keeps versions. */
  versionId: z.string().optional(),
  /** Of the file's bytes. Absent for a file too large to read. */
  sha256: z.string().optional(),
  /** The ids of the signatures beside it, good or not, where the source requires any. */
  signatures: z.array(z.string()).optional(),
  checkedAt: z.iso.datetime(),
  /** A registry did not vouch for some digest, and may yet. */
  provisional: z.boolean().optional(),
});

/** A digest that was found in its repository, and whose manifest hashed to it. */
export const verifiedImage = z.object({
  repository: z.string(),
  digest: z.string(),
  /** The manifests of an index. A running container may report one of these. */
  children: z.array(z.string()),
  ...signed.partial().shape,
});

/** In `requires`: only listed digests admit an image. */
export const digestsOnly = "digests-only";

/** `signedBy` is that of the first of `approvals`. */
const approved = { signedBy: z.string().optional(), approvals: z.array(approval).optional() };

export const content = z.object({
  upload,
  documents: z.array(z.object({ kind: z.string(), name: z.string(), body: z.unknown() })),
  warnings: z.array(problem),
  ...approved,
  /** A listed digest that is not here was not checked. */
  images: z.array(verifiedImage).default([]),
  requires: z.array(z.string()),
});

const refusal = z.object({
  upload,
  problems: z.array(problem),
  /** The documents that the file meant to supply, as far as they could be read. */
  names: z.array(z.string()),
  ...approved,
  missingApprovals: missingApprovals.optional(),
  /** The ids of the spent signatures that it came with. */
  replayed: z.array(z.string()).optional(),
});

/** The whole source went at once, as when a volume is lost. Clusters then hold even what no workload depends on. */
const emptied = z.boolean().optional();

const author = z.object({ at: z.int(), by: z.string().max(200), reason: z.string().max(1000) });
export type Author = z.infer<typeof author>;

/** A version that is rolling out. */
const candidate = z.object({
  content,
  /** Those that it has reached. Clusters go by these, so that an edit of the waves gives it to no other. */
  groups: z.array(z.string()),
  /** The last wave that it reached, from 0, as the waves were then. */
  wave: z.int().nonnegative(),
  /** It reaches no more groups until a person promotes it. */
  halt: author.optional(),
  /** Clusters take it even if it refuses a workload. */
  forced: z.boolean().optional(),
});

/** What a person, or the pipeline, did to a rollout. */
const step = author.extend({
  action: z.enum(["promoted", "halted", "undone", "restored"]),
  /** Of the entry that first had it. */
  generation,
});

/** The part of an entry that says which wave has which version. */
const rollout = z.object({
  /** The last version that passed, and has been through all the waves. */
  content: content.optional(),
  /** Newer versions, oldest first. Each has reached a group that the later ones have not. */
  candidates: z.array(candidate).optional(),
  /** The upload that was taken back. Its bytes do not roll out again by themselves. */
  undone: upload.optional(),
  /** The last, since the newest version came. */
  step: step.optional(),
});
export type Rollout = z.infer<typeof rollout>;

/** All that is known of one file. With no version of it in any field, the file does not exist. */
export const entry = fileRef.extend({
  generation,
  /** When it was signed, if its generation had to be higher than that. */
  writtenAt: z.int().optional(),
  /** A hash of the source's trust settings, under which `content` was verified. */
  trust: z.string(),
  ...rollout.shape,
  /** What a deleted file had, if it was rolling out or undone. That goes on if the same bytes return. */
  interrupted: rollout.optional(),
  /** The newest version, if it did not pass. */
  refusal: refusal.optional(),
  /** Each is spent when its version goes. */
  signatures: z.array(seenSignature).optional(),
  /** How the version that this generation published differs from what was there. */
  diff: fileChange.extend({ generation }).optional(),
  /** The last removal, which withdrew all earlier generations. It is carried on, for clusters that were away. */
  removal: z
    .object({
      generation,
      reason: z.enum(["deleted", "untrusted"]),
      names: z.array(z.string()).default([]),
      /** Of the last version that had been through all the waves. */
      sha256: z.string().optional(),
      /** Those of the trust settings that it failed. A cluster may hear this before its own settings tell it. */
      signers: signerIds.optional(),
      emptied,
    })
    .optional(),
});

/** All the paths that a source had in the range `from <= path < to`. A large source takes several parts. */
export const indexPart = z.object({
  source: z.string(),
  /** Its time is when the listing began. */
  generation,
  /** Clusters remember lost records up to here, so `reconcile` signs any entry below it again. */
  floor: generation.optional(),
  part: z.int().nonnegative(),
  from: z.string(),
  to: z.string().optional(),
  paths: z.array(z.string()),
  emptied,
});

/** What verification hands to `publish`. It is signed too, or the right to write a subject would be the key. */
const verdict = fileRef.extend({
  trust: z.string(),
  content: content.optional(),
  refusal: refusal.optional(),
  /** The entry's versions that pass under new trust settings. It has their documents already. */
  reverified: z.array(content.omit({ documents: true })).optional(),
  emptied,
});

export type KeyList = z.infer<typeof keyList>;
export type SourceLocation = z.infer<typeof sourceLocation>;
export type ClusterSettings = z.infer<typeof clusterSettings>;
export type Binding = z.infer<typeof binding>;
export type VerifiedImage = z.infer<typeof verifiedImage>;
export type Upload = z.infer<typeof upload>;
export type Content = z.infer<typeof content>;
export type Refusal = z.infer<typeof refusal>;
export type Candidate = z.infer<typeof candidate>;
export type Step = z.infer<typeof step>;
export type Entry = z.infer<typeof entry>;
export type IndexPart = z.infer<typeof indexPart>;
export type Verdict = z.infer<typeof verdict>;

/** Whether it says no more than that its file was deleted. */
export function isTombstone({ content, candidates, undone, refusal }: Entry): boolean {
  return !(content ?? candidates ?? undone ?? refusal);
}

export function writtenAt(it: Pick<Entry, "generation" | "writtenAt">): number {
  return it.writtenAt ?? it.generation;
}

export const verdictType = signedType("verdict", verdict);

/** One file, or with `below` everything whose path starts with `path`, which is then empty or ends in a slash. */
export const selector = fileRef.extend({ below: z.boolean() });
export type Selector = z.infer<typeof selector>;
