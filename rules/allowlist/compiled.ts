import type { ContainerEntry, VolumeEntry, WorkloadAllowlist } from "../../schemas/documents/allowlist.ts";
import type { Origin } from "../../schemas/records/reports.ts";
import type { Pins } from "../exact/pins.ts";
import type { ImageReference } from "../images/reference.ts";
import type { AnyOf, Matcher, TextMatcher } from "./patterns.ts";
import type { Requesters } from "./requesters.ts";

/** An allowlist made ready for matching. */
export interface Allowlist {
  name: string;
  document: WorkloadAllowlist;
  exemptions: ReadonlySet<string>;
  terms: Terms;
  keys: IndexKeys;
  initContainers: readonly ContainerRule[];
  containers: readonly ContainerRule[];
  volumes: VolumeRules;
  /** Only an exact allowlist has them. */
  pins: Pins | undefined;
}

/** What an index finds an allowlist by. */
export interface IndexKeys {
  containerNames: string[];
  /** Canonical repositories and digests. The two cannot collide: a canonical repository has a slash. */
  images: string[];
  /** For each image pattern, text that every match contains. */
  imageTexts: string[];
}

/** What our annotations add. */
export interface Terms {
  namespaces?: NameList & AnyOf;
  serviceAccounts?: NameList & AnyOf;
  /** Who holds it, beside those who have the verb `use` on it. */
  requesters?: Requesters;
  /** The CDI devices that a pod may ask for. Without it, none. */
  devices?: NameList & AnyOf;
  /** The first moment at which it no longer holds, in milliseconds. */
  expiresAt?: number;
  admitsAfterExpiry: boolean;
  /** It also pins every field that is not free. */
  exact: boolean;
  strict: boolean;
  /** It covers its own containers in any pod, and never a pod as a whole. */
  sidecar: boolean;
  /** Patterns also apply to commands, volumes' names and host paths. */
  patterns: boolean;
  noConnect: boolean;
  reason?: string;
  /** Its source admits an image only by a listed digest. */
  digestsOnly?: boolean;
  /** What the configuration adds. A pod must keep to all of them. */
  bounds?: readonly Bound[];
  /** Which upload it came from, if it came from the catalog. */
  origin?: Origin;
  invalidation?: Invalidation;
  /** It is an earlier version, and may share its name with the current one. With `only`, it serves just those workloads. */
  held?: { only?: ReadonlySet<string> };
  /** An exemption that is absent here is unlimited. */
  limits: ReadonlyMap<string, ReadonlySet<string>>;
}

/** A revocation, or the end of a hold. */
export interface Invalidation {
  /** The first moment at which it applies. */
  from: number;
  /** Completes "the allowlist …" or "the image …". */
  why: string;
}

/** What revocations in force take away. */
export interface Invalidations {
  /** By name. */
  allowlists: ReadonlyMap<string, Invalidation>;
  /** By digest, and by each tag that is known to lead to one. */
  images: ReadonlyMap<string, Invalidation>;
}

export interface Bound {
  path: string;
  namespaces?: NameList;
  serviceAccounts?: NameList;
  /** Tests a repository's full name. */
  registries?: NameList;
}

export interface NameList extends Matcher {
  items: readonly string[];
}

export interface ContainerRule {
  entry: ContainerEntry;
  image: ImageRule;
  command: readonly TextMatcher[];
  /** The command of each probe and hook, in the order of `execHandlers`. */
  handlers: readonly (readonly TextMatcher[])[];
  args: AnyOf;
  argsInOrder: readonly TextMatcher[];
  envNames: AnyOf;
  env: readonly { name: TextMatcher; value: string | undefined }[];
  envFrom: { configMapRef: AnyOf; secretRef: AnyOf };
  /** One for each of the entry's mounts, and for each of its devices. */
  mountNames: readonly TextMatcher[];
  deviceNames: readonly TextMatcher[];
  addedCapabilities: ReadonlySet<string>;
  appArmor: string;
}

export interface ImageRule {
  literal?: ImageReference;
  pattern?: TextMatcher;
  /** Each as `sha256:HEX`. */
  digests: ReadonlySet<string>;
}

export interface VolumeRule {
  entry: VolumeEntry;
  name: TextMatcher;
  configMapName?: TextMatcher;
  /** Set only for a pattern, which is tested against the normalised path. */
  hostPath?: TextMatcher;
}

export interface VolumeRules {
  all: readonly VolumeRule[];
  /** Several entries may fit a name. A volume needs one of them. */
  named(name: string): readonly VolumeRule[];
}

export const volumeSources = ["hostPath", "nfs", "configMap", "persistentVolumeClaim", "gcePersistentDisk"] as const;

export function sourcesIn(entry: VolumeEntry): (typeof volumeSources)[number][] {
  return volumeSources.filter((source) => entry[source]);
}

/** A volume has one source, so an entry with several describes none. */
export function admitsVolumes(entry: VolumeEntry): boolean {
  return sourcesIn(entry).length <= 1;
}

export const envFromTypes = ["configMapRef", "secretRef"] as const;

export type EntryList = "initContainers" | "containers";
export const entryLists: readonly EntryList[] = ["initContainers", "containers"];
