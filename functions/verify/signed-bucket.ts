import { posix } from "node:path";
import type { Bucket, PrefixListing } from "../../clients/buckets/bucket.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { signaturesByFile } from "../../rules/documents/file-names.ts";
import { limits } from "../../schemas/limits.ts";

interface Listed {
  path: string;
  version: string | undefined;
}

/** A bucket in which a file and its signatures count as one thing, whose version changes when any of them does. */
export function withSignatures(bucket: Bucket & PrefixListing): Bucket {
  async function readSignatures(file: string): Promise<(Listed & { bytes: Uint8Array })[]> {
    const listing = await bucket.startingWith(file);
    const paths = signaturesByFile(listing.keys()).get(file) ?? [];
    // So many are refused unread.
    if (paths.length > limits.signaturesPerFile)
      return paths.map((path) => ({ path, version: listing.get(path), bytes: Buffer.alloc(0) }));
    const found = await Promise.all(paths.map((path) => bucket.read(path, limits.signatureFileBytes)));
    return paths.flatMap((path, at) => (found[at] ? { path, ...found[at] } : []));
  }
  const poll = bucket.poll?.bind(bucket);
  return {
    async read(path, maxBytes) {
      const [file, found] = await Promise.all([bucket.read(path, maxBytes), readSignatures(path)]);
      const signatures = found.map((it) => ({ name: posix.basename(it.path), bytes: it.bytes }));
      return file && { ...file, version: joined(file.version, found), signatures };
    },
    version: async (path) => withJoinedVersions(await bucket.startingWith(path)).get(path),
    list: async (isEnough) => withJoinedVersions(await bucket.list(isEnough)),
    poll: poll && (async () => withJoinedVersions(await poll())),
    identity: bucket.identity?.bind(bucket),
    watch: bucket.watch?.bind(bucket),
    close: bucket.close?.bind(bucket),
  };
}

function withJoinedVersions(listing: Map<string, string>): Map<string, string> {
  const byFile = signaturesByFile(listing.keys());
  const signaturesOf = (file: string) => (byFile.get(file) ?? []).map((path) => ({ path, version: listing.get(path) }));
  return new Map([...listing].map(([path, version]) => [path, joined(version, signaturesOf(path))]));
}

function joined(version: string, signatures: Listed[]): string {
  if (signatures.length === 0) return `${version} unsigned`;
  return `${version} ${sha256(JSON.stringify(signatures, ["path", "version"])).slice(0, 32)}`;
}
