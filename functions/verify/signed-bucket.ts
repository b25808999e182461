import type { Bucket } from "../../clients/buckets/bucket.ts";
import { signatureFileOf } from "../../rules/documents/file-names.ts";
import { limits } from "../../schemas/limits.ts";

/** A bucket in which a file and its signature count as one thing, whose version changes when either does. */
export function withSignatures(bucket: Bucket): Bucket {
  const joined = (file: string, signature = "unsigned") => `${file} ${signature}`;
  // The name of a signature can be longer than any that a bucket takes.
  const mayBeSigned = (path: string) => Buffer.byteLength(signatureFileOf(path)) <= limits.pathBytes;
  return {
    async read(path, maxBytes) {
      const [file, signature] = await Promise.all([
        bucket.read(path, maxBytes),
        mayBeSigned(path) ? bucket.read(signatureFileOf(path), limits.signatureFileBytes) : undefined,
      ]);
      return file && { ...file, version: joined(file.version, signature?.version), signature: signature?.bytes };
    },
    async version(path) {
      const [file, signature] = await Promise.all([
        bucket.version(path),
        mayBeSigned(path) ? bucket.version(signatureFileOf(path)) : undefined,
      ]);
      return file && joined(file, signature);
    },
    async list(isEnough) {
      const all = await bucket.list(isEnough);
      return new Map([...all].map(([path, version]) => [path, joined(version, all.get(signatureFileOf(path)))]));
    },
    startingWith: bucket.startingWith.bind(bucket),
    identity: bucket.identity?.bind(bucket),
    watch: bucket.watch?.bind(bucket),
  };
}
