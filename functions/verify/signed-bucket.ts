import { posix } from "node:path";
import type { Bucket } from "../../clients/buckets/bucket.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { append } from "../../rules/collections/lists.ts";
import { signedFilesOf } from "../../rules/documents/file-names.ts";
import { compareText } from "../../rules/text/order.ts";
import { limits } from "../../schemas/limits.ts";

/** A signature's path and version. */
type Listed = [path: string, version: string];

/** A bucket in which a file and its signatures count as one thing, whose version changes when any of them does. */
export function withSignatures(bucket: Bucket): Bucket {
  async function readSignatures(path: string) {
    const listed = signaturesIn(await bucket.startingWith(path)).get(path) ?? [];
    const read = async ([path, version]: Listed) => {
      // So many are refused unread.
      const isTooMany = listed.length > limits.signaturesPerFile;
      const file = isTooMany ? { version, bytes: Buffer.alloc(0) } : await bucket.read(path, limits.signatureFileBytes);
      return file ? [{ path, ...file }] : [];
    };
    return (await Promise.all(listed.map(read))).flat();
  }
  return {
    async read(path, maxBytes) {
      const [file, found] = await Promise.all([bucket.read(path, maxBytes), readSignatures(path)]);
      const versions = found.map((it): Listed => [it.path, it.version]);
      const signatures = found.map((it) => ({ name: posix.basename(it.path), bytes: it.bytes }));
      return file && { ...file, version: joined(file.version, versions), signatures };
    },
    version: async (path) => withJoinedVersions(await bucket.startingWith(path)).get(path),
    list: async (isEnough) => withJoinedVersions(await bucket.list(isEnough)),
    startingWith: async (prefix) => withJoinedVersions(await bucket.startingWith(prefix)),
    identity: bucket.identity?.bind(bucket),
    watch: bucket.watch?.bind(bucket),
  };
}

function withJoinedVersions(listing: Map<string, string>): Map<string, string> {
  const signatures = signaturesIn(listing);
  return new Map([...listing].map(([path, version]) => [path, joined(version, signatures.get(path) ?? [])]));
}

/** By the path of their file, and in the order of their own. */
function signaturesIn(listing: Map<string, string>): Map<string, Listed[]> {
  const byFile = new Map<string, Listed[]>();
  for (const listed of [...listing].sort(([a], [b]) => compareText(a, b)))
    for (const file of signedFilesOf(listed[0])) append(byFile, file, listed);
  return byFile;
}

function joined(version: string, signatures: Listed[]): string {
  return `${version} ${signatures.length > 0 ? sha256(JSON.stringify(signatures)).slice(0, 32) : "unsigned"}`;
}
