import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Allowlist } from "../../rules/allowlist/compiled.ts";
import { expiryNotice } from "../../rules/allowlist/expiry.ts";
import { readDocuments } from "../../rules/documents/read.ts";
import { valueAt } from "../../rules/documents/values.ts";
import { rewriteDocuments, writeDocuments } from "../../rules/documents/write.ts";
import { coverWorkloads } from "../../rules/generation/cover.ts";
import { withDigests } from "../../rules/generation/digests.ts";
import { imagesWithoutDigest, type TargetWorkload } from "../../rules/generation/generate.ts";
import { targetsAmong, withFreeFields } from "../../rules/generation/targets.ts";
import { AllowlistIndex } from "../../rules/matching/allowlist-index.ts";
import { splitSidecars } from "../../rules/matching/sidecars.ts";
import { unique } from "../../rules/text/order.ts";
import { pluralize, printable, truncateList } from "../../rules/text/printable.ts";
import { withNullSelectors } from "../../rules/tracing/read.ts";
import { checkFile } from "../../rules/upload/check-file.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import { familyOf } from "../../schemas/documents/document-kinds.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { allowlistsIn } from "../allowlists/read.ts";
import { readUpTo, shownPath } from "../files/read.ts";
import type { DenialOptions } from "../fleet/denials.ts";
import { namedRegistries } from "../images/registries.ts";
import { resolveTags } from "../images/tags.ts";
import { note, print, warn } from "../output/print.ts";
import { readInputWorkloads, type WorkloadOptions } from "../workloads/read.ts";

interface GenerateOptions extends WorkloadOptions, DenialOptions {
  fromDenials?: boolean;
  strict?: boolean;
  anyTag?: boolean;
  free?: string[];
  sidecar?: string[];
  registry?: string[];
  update?: string;
  outputDir?: string;
}

export async function generate(manifests: string[], options: GenerateOptions): Promise<void> {
  if (options.registry && !options.strict) throw new HallpassError("usage", "--registry goes with --strict.");
  if (options.fromDenials) return generateFromDenials(manifests, options);
  if (options.since ?? options.config ?? options.dir)
    throw new HallpassError("usage", "--since, --config and --dir go with --from-denials.");
  const { sidecar = [], free = [], anyTag = false } = options;
  const now = Date.now();
  const original = options.update === undefined ? undefined : await readUpTo(options.update, uploadLimits.bytes);
  const existing = original ? allowlistsIn({ path: options.update ?? "", bytes: original, found: false }) : [];

  const { workloads, installed } = await readInputWorkloads(manifests, options);
  const sidecars = new AllowlistIndex([...existing, ...installed.map(({ allowlist }) => allowlist)]);
  const candidates = workloads.map(({ workload, profile, family }) => {
    const { rest } = splitSidecars(workload, { profile, allowlists: sidecars }, now);
    return { workload: rest, profile, head: family?.head };
  });
  const tagged = targetsAmong(candidates, sidecar).flatMap(({ workload }) => imagesWithoutDigest(workload));
  const digests = await resolveTags(tagged, namedRegistries(options.registry));
  const resolved = candidates.map((it) => ({ ...it, workload: withDigests(it.workload, digests) }));
  const targets = withFreeFields(targetsAmong(resolved, sidecar), free, anyTag);
  if (targets.length === 0) note(`No allowlist is needed for the ${pluralize(workloads.length, "workload")} found.`);

  const allowlists = coverWorkloads(targets, existing, { strict: options.strict });
  if (options.outputDir !== undefined) writeEach(allowlists, options.outputDir);
  else printAll(original ? rewrite(original, allowlists) : writeDocuments(allowlists.map(({ document }) => document)));

  for (const [image, digest] of digests) {
    warn(`a tag can move, so only the digest is admitted. In the manifest, write ${printable(image)}@${digest}`);
  }
  if (options.strict) for (const target of targets) warnOfTags(target);
  for (const allowlist of allowlists) warnOfTerms(allowlist, now);
}

async function generateFromDenials(manifests: string[], options: GenerateOptions): Promise<void> {
  if (manifests.length > 0) throw new HallpassError("usage", "Give manifests or --from-denials, not both.");
  const [{ readDeniedWorkloads, warnOfRevocations }, { coverDeniedWorkloads, sendersOf, deniedWorkloadWarnings }] =
    await Promise.all([import("../fleet/denials.ts"), import("../../rules/generation/from-denials.ts")]);
  const denials = await readDeniedWorkloads(options);
  const { allowlists, uncovered } = coverDeniedWorkloads(denials);
  if (options.outputDir !== undefined) writeEach(allowlists, options.outputDir);
  else printAll(writeDocuments(allowlists.map(({ document }) => document)));
  if (allowlists.length === 0) note("No namespace in warn or audit has had a denial in that time.");
  else warn("these admit whatever someone tried to run. Read each before you upload it");
  for (const name of unique(uncovered.map(describeWorkload)))
    warn(`${name} is not admitted by these. Run generate on its manifest`);
  for (const warning of allowlists.flatMap(deniedWorkloadWarnings)) warn(warning);
  const people = sendersOf(denials).filter(
    (username) => !allowlists.some(({ terms }) => terms.requesters?.includes({ username })),
  );
  if (people.length > 0)
    note(
      `No person is made a holder. If they are to be, add these to ${annotation.requesters}: ${printable(truncateList(people, 10).join(", "), 2000)}`,
    );
  if (allowlists.length > 0) await warnOfRevocations(options);
}

function printAll(text: string): void {
  process.stdout.write(text);
  for (const { message, remedy } of checkFile(Buffer.from(text)).errors) {
    warn(`this cannot be uploaded as it is: ${message}. ${remedy} --output-dir writes one for each allowlist.`);
  }
}

/** It overwrites nothing, since a file that is there may have been edited. */
function writeEach(allowlists: Allowlist[], folder: string): void {
  const files = allowlists.map(({ name, document }) => ({
    path: join(folder, `${name}.yaml`),
    text: writeDocuments([document]),
  }));
  const taken = files.find(({ path, text }) => existsSync(path) && readFileSync(path, "utf8") !== text);
  if (taken)
    throw new HallpassError(
      "usage",
      `${shownPath(taken.path)} exists, and nothing was written. Use --update, or another folder.`,
    );
  mkdirSync(folder, { recursive: true });
  for (const { path, text } of files) writeFileSync(path, text);
  print(`Wrote ${pluralize(files.length, "allowlist")} to ${shownPath(folder)}.`);
}

/** Puts each allowlist where it was in the file, and new ones at the end. Documents of other kinds stay. */
function rewrite(original: Uint8Array, allowlists: Allowlist[]): string {
  const unplaced = new Map<unknown, unknown>(allowlists.map(({ name, document }) => [name, document]));
  const reading = readDocuments(original, uploadLimits);
  const placed = (reading.problem ? [] : reading.documents).map(({ value }) => {
    const name = value.kind === "WorkloadAllowlist" ? valueAt(value, ["metadata", "name"]) : undefined;
    const document = unplaced.get(name) ?? (familyOf(value.kind)?.name === "policy" ? withNullSelectors(value) : value);
    unplaced.delete(name);
    return document;
  });
  return rewriteDocuments(original, [...placed, ...unplaced.values()]);
}

function warnOfTags({ workload }: TargetWorkload): void {
  const images = imagesWithoutDigest(workload);
  if (images.length === 0) return;
  warn(
    `${describeWorkload(workload)} gives no digest for ${printable(images.join(", "), 600)}. ` +
      "Its allowlist pins tags, and is not strict. Give each image as IMAGE@sha256:DIGEST, or name its registry with --registry.",
  );
}

function warnOfTerms({ name, terms }: Allowlist, now: number): void {
  if (!terms.namespaces) warn(`any namespace may use allowlist ${name}. A new one is limited if you pass --namespace.`);
  if (!terms.exact)
    note(`Allowlist ${name} is not exact, and --update does not make it so. Generate it anew to pin the rest.`);
  const notice = expiryNotice(terms, now);
  if (notice) warn(`allowlist ${name} ${notice}`);
}
