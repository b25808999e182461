import type { SourceConfig } from "../../schemas/config/source-config.ts";
import type { HoldTerms } from "../../schemas/records/catalog.ts";
import { sha256 } from "../catalog/keys.ts";
import type { Repository } from "../images/repository.ts";
import type { CosignKey } from "../signatures/cosign-key.ts";
import { compareText, unique } from "../text/order.ts";

/** All that decides whether a source's file is accepted. */
export interface Trust extends Pick<SourceConfig, "kinds" | "admitImagesBy" | "uncheckedDigests"> {
  /** One of these must have signed the file, if there are any. */
  fileKeys: readonly CosignKey[];
  /** The hosts that may be asked. */
  registries: readonly string[];
  /** By `HOST/PATH`, or by a beginning of that and `*`. */
  imageKeys: ReadonlyMap<string, readonly CosignKey[]>;
}

/** Changes whenever a file might get another verdict. */
export function trustHash({ kinds, admitImagesBy, uncheckedDigests, fileKeys, registries, imageKeys }: Trust): string {
  const sorted = (items: readonly string[]) => unique(items).sort(compareText);
  const ids = (keys: readonly CosignKey[]) => sorted(keys.map(({ id }) => id));
  const signers = sorted([...imageKeys].map(([repository, keys]) => `${repository} ${ids(keys)}`));
  const settings = [sorted(kinds), admitImagesBy, uncheckedDigests, ids(fileKeys), sorted(registries), signers];
  return sha256(JSON.stringify(settings)).slice(0, 32);
}

export function imageKeysFor({ name }: Repository, { imageKeys }: Trust): readonly CosignKey[] {
  return longestMatch(name, imageKeys) ?? [];
}

export function longestMatch<T>(repository: string, byPattern: ReadonlyMap<string, T>): T | undefined {
  const folders = repository.split("/").map((_, depth, parts) => [...parts.slice(0, depth), "*"].join("/"));
  return [repository, ...folders.reverse()].map((key) => byPattern.get(key)).find(Boolean);
}

/** What a cluster needs to tell a withdrawn signer from any other change of trust. */
export function signersOf({ fileKeys, imageKeys }: Trust): NonNullable<HoldTerms["signers"]> {
  const ids = (keys: readonly CosignKey[]) => keys.map(({ id }) => id);
  return { files: ids(fileKeys), images: Object.fromEntries([...imageKeys].map(([name, keys]) => [name, ids(keys)])) };
}

export function trustsSigner(signedBy: string | undefined, { fileKeys }: Trust): boolean {
  return fileKeys.length === 0 || fileKeys.some(({ id }) => id === signedBy);
}
