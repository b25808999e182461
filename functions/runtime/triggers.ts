import type { Bus } from "../../clients/nats/bus.ts";
import { parseJson, unlessRefused, verify } from "../../rules/catalog/envelope.ts";
import { documentsTouchedBy } from "../../rules/documents/file-names.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { locationOf } from "../../schemas/config/source-config.ts";
import type { ReportType } from "../../schemas/nats/report-types.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";
import {
  type ExportHint,
  exportHint,
  formDecode,
  type Hint,
  hint,
  s3Notification,
  tick,
  wholeSource,
} from "../../schemas/nats/work.ts";
import type { FileRef } from "../../schemas/records/catalog.ts";
import type { SignedType } from "../../schemas/records/envelope.ts";
import type { Trigger } from "./function.ts";

/** A file in a source, or its signature, may have changed. */
export const bucketEvents: Trigger<Hint> = {
  type: "bucket",
  stream: streams.work,
  subject: subjects.uploads,
  decode({ subject, data }, { config }) {
    const hints = subject === subjects.s3Events ? hintsFromS3(data, config) : [parseJson(hint, data, "a hint")];
    return [...hints.filter(({ path, notified }) => notified && path === wholeSource), ...documentsOf(hints)];
  },
};

/** A file has digests that only a registry can vouch for. */
export const imageHints = onSubject(subjects.images, ({ data }) => documentsOf([parseJson(hint, data, "a hint")]));

export const exportHints = onSubject(subjects.exports, ({ data }) => [parseJson(exportHint, data, "a hint")]);

/** A revocation in the catalog has changed. */
export const revocationHints = onSubject(subjects.revocations, ({ data }) => [parseJson(tick, data, "a hint")]);

/** A file's entry has changed in a way that its bucket does not show. */
export const rolloutHints = onSubject(subjects.rollouts, ({ data }) => [parseJson(hint, data, "a hint")]);

/** Messages that a pipeline key signed. */
export function signedMessages<T>(subject: string, type: SignedType<T>): Trigger<T> {
  return onSubject(subject, ({ data }, { keys }) => [verify(type, data, keys.keyring).value]);
}

/** Reports that their own cluster signed. Any other is dropped, or a cluster could crowd out the dead letters. */
export function clusterReports<T extends { cluster: string }>(
  type: ReportType<T>,
): Trigger<{ report: T; heardAt: number }> {
  return {
    type: "subject",
    stream: type.stream,
    subject: type.subject("*"),
    decode({ subject, data, storedAt }, { reportKeys, log }) {
      const [, , cluster = ""] = subject.split(".");
      const report = unlessRefused(() => verify(type, data, reportKeys.get(cluster) ?? new Map()))?.value;
      if (report?.cluster === cluster) return [{ report, heardAt: storedAt }];
      log.warn({ cluster, kind: type.kind }, "dropped a report that does not verify. Check the cluster's reportKey");
      return [];
    },
  };
}

/** Once in each `reconcileEvery`, however many workers there are. */
export function schedule(name: string): Trigger<unknown> {
  return { ...onSubject(subjects.tick(name), ({ data }) => [parseJson(tick, data, "a tick")]), type: "schedule" };
}

export function sendHint(
  bus: Bus,
  { source, path, notified, recheck, found }: Omit<Hint, "version">,
  to: string = subjects.hints,
) {
  return send<Hint>(bus, to, { version: 1, source, path, notified, recheck, found });
}

export function sendTick(subject: string, bus: Bus): Promise<void> {
  return send(bus, subject, { version: 1 });
}

export function sendRolloutHint(bus: Bus, { source, path }: FileRef): Promise<void> {
  return sendHint(bus, { source, path }, subjects.rollouts);
}

export function sendExportHint(bus: Bus, name: string, { source, path }: FileRef): Promise<void> {
  return send<ExportHint>(bus, subjects.exports, { version: 1, export: name, source, path });
}

/** An object in a bucket or a folder that is not a source gives no hint: we contact only what is configured. */
export function hintsForObject(bucketUrl: string, key: string, config: PipelineConfig): Hint[] {
  const source = config.sources
    .map(locationOf)
    .find(({ bucket, prefix }) => bucket === bucketUrl && key.startsWith(prefix));
  if (!source) return [];
  return documentsOf([{ version: 1, source: source.name, path: key.slice(source.prefix.length), notified: true }]);
}

function onSubject<Event>(subject: string, decode: Trigger<Event>["decode"]): Trigger<Event> {
  return { type: "subject", stream: streams.work, subject, decode };
}

function send<T>(bus: Bus, subject: string, message: T): Promise<void> {
  return bus.publish(subject, Buffer.from(JSON.stringify(message)));
}

function documentsOf(hints: Hint[]): Hint[] {
  return hints.flatMap((hint) => documentsTouchedBy(hint.path).map((path) => ({ ...hint, path })));
}

function hintsFromS3(data: Uint8Array, config: PipelineConfig): Hint[] {
  return parseJson(s3Notification, data, "an S3 notification of version 2").Records.flatMap(({ s3 }) =>
    hintsForObject(`s3://${s3.bucket.name}`, formDecode(s3.object.key), config),
  );
}
