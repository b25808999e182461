import "../process/short-run.ts";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Allowlist } from "../../rules/allowlist/compiled.ts";
import { expiryNotice } from "../../rules/allowlist/expiry.ts";
import { writeDocuments } from "../../rules/documents/write.ts";
import { coverWorkloads } from "../../rules/generation/cover.ts";
import { withDigests } from "../../rules/generation/digests.ts";
import { imagesWithoutDigest, type TargetWorkload } from "../../rules/generation/generate.ts";
import { pruneAllowlists } from "../../rules/generation/prune.ts";
import { targetsAmong, withFreeFields } from "../../rules/generation/targets.ts";
import { AllowlistIndex } from "../../rules/matching/allowlist-index.ts";
import { splitSidecars } from "../../rules/matching/sidecars.ts";
import { unique } from "../../rules/text/order.ts";
import { inWords, pluralize, printable, truncateList } from "../../rules/text/printable.ts";
import { sayOnce, type Warning, warningAt } from "../../rules/text/warnings.ts";
import { checkFile } from "../../rules/upload/check-file.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import { noteChanges, readUpdatedFile, rewrite } from "../diff/update.ts";
import { shownPath } from "../files/read.ts";
import type { DenialOptions } from "../fleet/denials.ts";
import { note, print, warn, warnOnce } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";
import { readInputWorkloads, type WorkloadOptions } from "../workloads/read.ts";

interface GenerateOptions extends WorkloadOptions, DenialOptions {
  fromDenials?: boolean;
  strict?: boolean;
  anyTag?: boolean;
  free?: string[];
  sidecar?: string[];
  registry?: string[];
  update?: string;
  allowWider?: boolean;
  prune?: boolean;
  outputDir?: string;
}

export async function generate(manifests: string[], options: GenerateOptions): Promise<ExitStatus> {
  refuseMisuse(options);
  if (options.fromDenials) return generateFromDenials(manifests, options);
  const file = options.update === undefined ? undefined : await readUpdatedFile(options.update);
  const [existing, now] = [file?.allowlists ?? [], Date.now()];
  const { targets, digests, passedOver } = await readTargets(manifests, options, existing, now);

  const covering = coverWorkloads(targets, existing, { strict: options.strict });
  const allowlists = options.prune ? prune(covering, targets, passedOver) : covering;
  if (file && noteChanges(file, allowlists) && !options.allowWider) {
    note(`That is wider than ${shownPath(file.path)}, so nothing was printed. If it is meant, add --allow-wider.`);
    return exitStatus.refused;
  }
  if (file && allowlists.length === 0) {
    note(`These workloads need nothing in ${shownPath(file.path)}, so nothing was printed. Delete its allowlists.`);
    return exitStatus.refused;
  }
  if (options.outputDir !== undefined) writeEach(allowlists, options.outputDir);
  else printAll(file ? rewrite(file, allowlists) : writeDocuments(allowlists.map(({ document }) => document)));

  if (digests.size > 0) {
    const references = [...digests].map(([image, digest]) => `${printable(image)}@${digest}`);
    warn(`a tag can move, so only the digest is admitted. In the manifest, write ${inWords(references)}`);
  }
  if (options.strict) warnOnce(targets.flatMap(tagWarnings));
  warnOnce(allowlists.flatMap((it) => termWarnings(it, now)));
  for (const text of sayOnce(allowlists.flatMap(inexactNotes))) note(text);
  return exitStatus.success;
}

/** An allowlist that nothing matched may be for a resource that was passed over. */
function prune(allowlists: Allowlist[], targets: TargetWorkload[], passedOver: string[]): Allowlist[] {
  const pruned = pruneAllowlists(allowlists, targets);
  const byName = new Map(pruned.map((it) => [it.name, it]));
  const unmatched = allowlists.map(({ name }) => name).filter((name) => !byName.has(name));
  if (passedOver.length === 0 || unmatched.length === 0) return pruned;
  note(
    `Kept, though nothing matched: ${truncateList(unmatched, 20).join(", ")}. These were passed over, and may need them: ` +
      `${truncateList(passedOver, 10).join(", ")}. Delete by hand those that you know to be unused.`,
  );
  return allowlists.map((it) => byName.get(it.name) ?? it);
}

function refuseMisuse({
  registry,
  strict,
  fromDenials,
  since,
  config,
  dir,
  update,
  prune,
  allowWider,
}: GenerateOptions): void {
  const refuse = (message: string) => new HallpassError("usage", message);
  if (registry && !strict) throw refuse("--registry goes with --strict.");
  if (!fromDenials && (since ?? config ?? dir)) throw refuse("--since, --config and --dir go with --from-denials.");
  if (update === undefined && (prune || allowWider)) throw refuse("--prune and --allow-wider go with --update.");
}

/** What needs an allowlist, without what the cluster's other sidecar allowlists cover. */
async function readTargets(manifests: string[], options: GenerateOptions, existing: Allowlist[], now: number) {
  const { sidecar = [], free = [], anyTag = false } = options;
  const { workloads, installed, passedOver } = await readInputWorkloads(manifests, options);
  const others = new AllowlistIndex(
    installed.map(({ allowlist }) => allowlist).filter(({ name }) => !existing.some((it) => it.name === name)),
  );
  const candidates = workloads.map(({ workload, profile, family }) => {
    const { rest } = splitSidecars(workload, { profile, allowlists: others }, now);
    return { workload: rest, profile, head: family?.head };
  });
  const tagged = targetsAmong(candidates, sidecar, existing).flatMap((it) =>
    it.isUnasked ? [] : imagesWithoutDigest(it.workload),
  );
  const digests = options.registry
    ? await (await import("../images/tags.ts")).resolveTags(tagged, options.registry)
    : new Map<string, string>();
  const resolved = candidates.map((it) => ({ ...it, workload: withDigests(it.workload, digests) }));
  const targets = withFreeFields(targetsAmong(resolved, sidecar, existing), free, anyTag);
  if (targets.length === 0) note(`No allowlist is needed for the ${pluralize(workloads.length, "workload")} found.`);
  return { targets, digests, passedOver };
}

async function generateFromDenials(manifests: string[], options: GenerateOptions): Promise<ExitStatus> {
  if (manifests.length > 0) throw new HallpassError("usage", "Give manifests or --from-denials, not both.");
  const [{ readDeniedWorkloads, warnOfRevocations }, { coverDeniedWorkloads, sendersOf, deniedWorkloadWarnings }] =
    await Promise.all([import("../fleet/denials.ts"), import("../../rules/generation/from-denials.ts")]);
  const denials = await readDeniedWorkloads(options);
  const { allowlists, uncovered } = coverDeniedWorkloads(denials);
  if (options.outputDir !== undefined) writeEach(allowlists, options.outputDir);
  else printAll(writeDocuments(allowlists.map(({ document }) => document)));
  if (allowlists.length === 0) note("No namespace in warn or audit has had a denial in that time.");
  else warn("these admit whatever someone tried to run. Read each before you upload it");
  const notAdmitted = (name: string) => `${name} is not admitted by these. Run generate on its manifest`;
  warnOnce(unique(uncovered.map(describeWorkload)).map((name) => warningAt(name, notAdmitted)));
  warnOnce(allowlists.flatMap(deniedWorkloadWarnings));
  const people = sendersOf(denials).filter(
    (username) => !allowlists.some(({ terms }) => terms.requesters?.includes({ username })),
  );
  if (people.length > 0)
    note(
      `No person is made a holder. If they are to be, add these to ${annotation.requesters}: ${printable(truncateList(people, 10).join(", "), 2000)}`,
    );
  if (allowlists.length > 0) await warnOfRevocations(options);
  return exitStatus.success;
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

function tagWarnings({ workload }: TargetWorkload): Warning[] {
  const [place, images] = [describeWorkload(workload), imagesWithoutDigest(workload)];
  const text =
    `${place} gives no digest for ${printable(images.join(", "), 600)}. ` +
    "Its allowlist pins tags, and is not strict. Give each image as IMAGE@sha256:DIGEST, or name its registry with --registry.";
  return images.length === 0 ? [] : [{ text, kind: "no digest", place }];
}

function termWarnings({ name, terms }: Allowlist, now: number): Warning[] {
  const notice = expiryNotice(terms, now);
  const isOpen = (it: string) => `any namespace may use allowlist ${it}. A new one is limited if you pass --namespace.`;
  return [
    ...(terms.namespaces ? [] : [warningAt(name, isOpen)]),
    ...(notice ? [warningAt(name, (it) => `allowlist ${it} ${notice}`)] : []),
  ];
}

function inexactNotes({ name, terms }: Allowlist): Warning[] {
  const write = (it: string) =>
    `Allowlist ${it} is not exact, and --update does not make it so. Generate it anew to pin the rest.`;
  return terms.exact ? [] : [warningAt(name, write)];
}
