import { randomUUID } from "node:crypto";
import { openBucket } from "../../clients/buckets/open.ts";
import { systemClock } from "../../clients/control/clock.ts";
import { noMetadataServerEnv } from "../../infra/local/services/pipeline.ts";
import { probeName, signatureFileOf } from "../../rules/documents/file-names.ts";
import type { SourceFacts } from "../../rules/status/doctor/sources.ts";
import { sentence } from "../../rules/status/doctor/verdict.ts";
import type { SourceConfig } from "../../schemas/config/source-config.ts";
import { messageOf } from "../../schemas/errors.ts";
import { records } from "../../schemas/nats/records.ts";
import { note, warn } from "../output/print.ts";
import { cannotTell } from "./check.ts";
import type { PipelineFacts } from "./pipeline.ts";

const pollMs = 50;

export interface Source {
  config: SourceConfig;
  pipeline: PipelineFacts;
  signal: AbortSignal;
}

/** What the workers have recorded, since it is their access that counts, and not this machine's. */
export async function sourceFacts({ config, pipeline }: Source): Promise<SourceFacts> {
  await pipeline.runningWorkers();
  const status = await pipeline.record(records.sourceStatus, { source: config.name });
  return { status, everyMs: pipeline.config.reconcileEvery, isFolder: config.folder !== undefined, git: config.git };
}

/** Writes a file that is no document, waits until a worker has heard of it, and deletes it. */
export async function probeSource(source: Source) {
  const { config, pipeline, signal } = source;
  // The rest of the check's time is for the deletion.
  const deadline = performance.now() + pipeline.timeoutMs / 2;
  const { isFolder } = await sourceFacts(source);
  Object.assign(process.env, noMetadataServerEnv);
  const [bucket, name] = [await openBucket(config), probeName(randomUUID())];
  const file = signatureFileOf(name);

  signal.throwIfAborted();
  note(`Writing ${file} to the source ${config.name}, and deleting it again.`);
  await bucket.create(file, Buffer.from("{}\n")).catch((cause: unknown) => {
    const message = `The probe could not be written: ${sentence(messageOf(cause))} Give this command credentials that may write there.`;
    throw cannotTell(message, cause);
  });
  try {
    for (const writtenAt = performance.now(); ; await systemClock.sleep(pollMs)) {
      signal.throwIfAborted();
      const status = await pipeline.record(records.sourceStatus, { source: config.name });
      const [hasArrived, now] = [status?.value.probes?.includes(name) ?? false, performance.now()];
      if (hasArrived || now > deadline) return { hasArrived, waitedMs: now - writtenAt, isFolder };
    }
  } finally {
    await bucket.remove(file).catch((error: unknown) => warn(`delete ${file} yourself: ${messageOf(error)}`));
  }
}
