import "../process/short-run.ts";
import { systemClock } from "../../clients/control/clock.ts";
import { publishRevocation } from "../../functions/revocations/request.ts";
import { isDocumentFile } from "../../rules/documents/file-names.ts";
import { parseImage } from "../../rules/images/reference.ts";
import { isImage, revokesImage } from "../../rules/revocation/invalidations.ts";
import { nextRevocation, type RevocationRequest } from "../../rules/revocation/next-revocation.ts";
import { imageNamesFor, withAliases } from "../../rules/revocation/related.ts";
import { tagOf } from "../../rules/revocation/tag-links.ts";
import { describeMistake, listsDigest, revocableNames } from "../../rules/revocation/targets.ts";
import { type ClusterView, clusterViews } from "../../rules/status/cluster-view.ts";
import { revocationStatus } from "../../rules/status/revocations.ts";
import { nearest } from "../../rules/text/nearest.ts";
import { quoted } from "../../rules/text/printable.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { RevocationStatus } from "../../schemas/output/status.ts";
import type { Entry } from "../../schemas/records/catalog.ts";
import { type Revocation, revocation } from "../../schemas/records/revocation.ts";
import { type FleetOptions, readFleetConfig } from "../fleet/connect.ts";
import type { FleetReader } from "../fleet/reader.ts";
import { findMistake, type Stores } from "../fleet/revocation-target.ts";
import { describeRevocation } from "../fleet/revocation-text.ts";
import { type AuthorOptions, authorOf, withSigning } from "../fleet/signing.ts";
import { type OutputFormat, print, printJson, warn } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";

interface RevokeOptions extends FleetOptions, AuthorOptions {
  lift?: boolean;
  timeout: number;
  output: OutputFormat;
}

const lookEveryMs = 100;

export async function revoke(given: string, options: RevokeOptions): Promise<ExitStatus> {
  const request = requestFrom(given, options);
  return withSigning(await readFleetConfig(options), "Revoking", async (clients, fleet) => {
    request.at = clients.now();
    if (!request.lifted) await refuseMistake(given.trim(), request, clients);
    let record = await publishRevocation(request.target, (previous) => nextRevocation(previous, request), clients);

    // Reading a large catalog takes seconds, so it comes after the clusters have been told.
    const records = await fleet.read();
    const entries = records.entries.map(({ value }) => value);
    let isKnown = entries.some((entry) => revocableNames(entry).includes(record.target));
    if (revokesImage(record)) {
      const [workloadSummaries, findings] = [
        await fleet.workloadSummaries(),
        records.findings.map(({ value }) => value),
      ];
      const names = imageNamesFor([record], { entries, workloadSummaries, findings, now: records.now });
      isKnown = names.links.length > 0 || entries.some((entry) => listsDigest(entry, request.target));
      if (withAliases(record, names))
        record = await publishRevocation(request.target, (last = record) => withAliases(last, names) ?? last, clients);
    }
    const status = await confirmation(record, fleet, options.timeout);
    const matchesNothing = (!request.lifted && !isKnown && status.podCount === 0) || undefined;
    if (matchesNothing) warnOfSlip(record, entries);

    if (options.output === "json") printJson({ ...status, matchesNothing });
    else print(describeRevocation({ ...status, matchesNothing }).join("\n"));
    return status.unconfirmed.length > 0 ? exitStatus.refused : exitStatus.success;
  });
}

function requestFrom(given: string, options: RevokeOptions): RevocationRequest {
  const [{ by, reason }, { lift = false }] = [authorOf(options), options];
  const [, hex] = /^(?:(?:.*@)?sha256:)?([0-9a-f]{64})$/i.exec(given.trim()) ?? [];
  const target = hex ? `sha256:${hex.toLowerCase()}` : given.trim();
  const refuse = (message: string) => new HallpassError("usage", message);
  // A file's path is refused later, when the catalog can say what the file holds.
  if (!isTarget(target) && (lift || !isDocumentFile(target))) throw notATarget(given);
  if (!lift && reason === "") throw refuse("Say why, with --reason TEXT. Whoever is refused will read it.");
  return { target, lifted: lift, reason, by, at: Date.now(), related: typedTags(given.trim()) };
}

function isTarget(target: string): boolean {
  return revocation.shape.target.safeParse(target).success;
}

function notATarget(given: string): HallpassError {
  return new HallpassError(
    "usage",
    `${quoted(given)} is neither an allowlist's name nor a digest. Give its metadata.name, or sha256: and 64 hex digits.`,
  );
}

async function refuseMistake(given: string, { target, reason }: RevocationRequest, stores: Stores): Promise<void> {
  // Anyone who can upload could make a file of an image's manifest. That must not keep the image from being revoked.
  if (isImage({ target }) && given.includes("@")) return;
  const mistake = await findMistake(target, stores);
  if (mistake) throw new HallpassError("usage", describeMistake(target, mistake, reason));
  if (!isTarget(target)) throw notATarget(given);
}

function typedTags(given: string): string[] {
  const image = parseImage(given);
  if (image.digest === undefined || image.tag === undefined) return [];
  const tag = tagOf(image);
  if (!tag)
    throw new HallpassError(
      "usage",
      `${quoted(given)} has no valid tag. Give REPOSITORY:TAG@DIGEST, or the digest alone.`,
    );
  return [tag];
}

/** It does not wait for a cluster that is known to be silent. */
async function confirmation(record: Revocation, fleet: FleetReader, timeoutMs: number): Promise<RevocationStatus> {
  for (const deadline = performance.now() + timeoutMs; ; await systemClock.sleep(lookEveryMs)) {
    const records = await fleet.read();
    const clusters = clusterViews(records);
    const status = revocationStatus(record, clusters, records.kept, { isNew: true });
    const isAwaited = ({ name, state }: ClusterView) =>
      state !== "silent" && status.unconfirmed.some(({ cluster }) => cluster === name);
    if ((status.kept && !clusters.some(isAwaited)) || performance.now() >= deadline) return status;
  }
}

/** A name may be revoked before its upload, but a slip of the finger must not pass for a success. */
function warnOfSlip(record: Revocation, entries: Entry[]): void {
  const meant = isImage(record) ? undefined : nearest(record.target, entries.flatMap(revocableNames));
  warn(`nothing matches ${record.target}.${meant ? ` Did you mean ${meant}?` : ""} To undo this, add --lift.`);
}
