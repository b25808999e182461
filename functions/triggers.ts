import type { Bus } from "../clients/nats/bus.ts";
import { open, parseJson } from "../rules/catalog/envelope.ts";
import { isCatalogued } from "../rules/upload/judge.ts";
import type { RecordType } from "../schemas/catalog.ts";
import { locationOf, type PipelineConfig } from "../schemas/pipeline-config.ts";
import { subjects } from "../schemas/subjects.ts";
import { formDecode, type Hint, hint, s3Notification, tick } from "../schemas/work.ts";
import type { Trigger } from "./function.ts";

/** A file in a source may have changed. */
export const bucketEvents: Trigger<Hint> = {
  type: "bucket",
  subject: subjects.uploads,
  decode({ subject, data }, { config }) {
    const hints = subject === subjects.s3Events ? hintsFromS3(data, config) : [parseJson(hint, data, "a hint")];
    return hints.filter(({ path }) => isCatalogued(path));
  },
};

/** Records that a pipeline key signed. */
export function signedRecords<T>(subject: string, type: RecordType<T>): Trigger<T> {
  return { type: "subject", subject, decode: ({ data }, { keys }) => [open(type, data, keys.keyring).value] };
}

/** Once in each `reconcileEvery`, however many workers there are. */
export function schedule(name: string): Trigger<unknown> {
  return { type: "schedule", subject: subjects.tick(name), decode: ({ data }) => [parseJson(tick, data, "a tick")] };
}

export function sendHint(bus: Bus, { source, path, reissue }: Omit<Hint, "version">): Promise<void> {
  const message: Hint = { version: 1, source, path, reissue };
  return bus.publish(subjects.hints, Buffer.from(JSON.stringify(message)));
}

/** An event for a bucket or a folder that is not a source is dropped: we contact only what is configured. */
function hintsFromS3(data: Uint8Array, config: PipelineConfig): Hint[] {
  const locations = config.sources.map(locationOf);
  return parseJson(s3Notification, data, "an S3 notification of version 2").Records.flatMap(({ s3 }) => {
    const key = formDecode(s3.object.key);
    const source = locations.find(
      ({ bucket, prefix }) => bucket === `s3://${s3.bucket.name}` && key.startsWith(prefix),
    );
    return source ? [{ version: 1, source: source.name, path: key.slice(source.prefix.length) }] : [];
  });
}
