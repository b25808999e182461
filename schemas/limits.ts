export const KiB = 1024;
export const MiB = 1024 * KiB;

/** What one YAML or JSON file may hold. */
export interface FileLimits {
  bytes: number;
  documents: number;
  nesting: number;
  aliasExpansions: number;
}

export const uploadLimits: FileLimits = { bytes: 512 * KiB, documents: 100, nesting: 64, aliasExpansions: 100 };

/** Manifests hold other people's CRDs and whole-cluster dumps, so only their size is tight. */
export const manifestLimits: FileLimits = {
  bytes: 32 * MiB,
  documents: Number.POSITIVE_INFINITY,
  nesting: 256,
  aliasExpansions: 100_000,
};

export const limits = {
  patternLength: 2048,
  /** `x{1000}` is seven characters and a thousand RE2 instructions, so length alone does not bound memory. */
  patternInstructionsPerFile: 200_000,
  /** Values that aliases may add to a file, however few the aliases are. */
  aliasedValues: 1_000_000,
  /** NATS messages and Kubernetes Secrets both stop at 1 MiB. */
  catalogEntryBytes: 700 * KiB,
  /** Of all the versions in the entry of a file that is rolling out. */
  rollingEntryBytes: 740 * KiB,
  /** Of the verdict against the version before, which an entry has beside those. */
  diffBytes: 12 * KiB,
  /** S3's and GCS's own limit. Encoded, such a path still fits NATS's 4 KiB protocol line. */
  pathBytes: 1024,
  digestsPerFile: 1000,
  /** Also the limit on a signature in a registry. */
  registryManifestBytes: 4 * MiB,
  signatureFileBytes: 1 * MiB,
  signaturesPerFile: 16,
  reportBytes: 256 * KiB,
  /** Of the pod that a denial's event describes. */
  shapeBytes: 64 * KiB,
  nodeRequestBytes: 4 * MiB,
  nodeRequestValues: 150_000,
  admissionReviewBytes: 7 * MiB,
  /** Of the history of a Git source's ref, as it is packed. */
  gitCloneBytes: 1024 * MiB,
  /** Files and folders below a Git source's folder. */
  gitFiles: 100_000,
  gitPathBytes: 4 * KiB,
  gitOutputBytes: 32 * MiB,
  /** GitHub's own limit. */
  webhookBytes: 25 * MiB,
} as const;

export const advisoryLimits = {
  fileBytes: 8 * MiB,
  zipBytes: 128 * MiB,
  zipFiles: 100_000,
  unzippedBytes: 1024 * MiB,
  /** Of the fields that matching reads, in one zip. They stay in memory. */
  keptBytes: 96 * MiB,
  /** Of one ecosystem's copy in NATS, in gzip. */
  copyBytes: 16 * MiB,
  /** Two of these, and the reading of what they bring, fit a Lambda's ten minutes. */
  downloadMs: 120_000,
};

/** The event stream drops a repeat that comes within this time, which outlasts the default retries. */
export const eventRepeatMs = 20 * 60_000;

export function formatBytes(bytes: number): string {
  return bytes >= MiB ? `${+(bytes / MiB).toFixed(1)} MiB` : `${Math.ceil(bytes / KiB)} KiB`;
}
