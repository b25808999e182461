import "../process/short-run.ts";
import { addonNamespace } from "../../rules/admission/addons.ts";
import { type Decision, decide, expiryWarnings, gkeWarnings } from "../../rules/admission/decide.ts";
import { explainDenial, mismatchesOf } from "../../rules/admission/explain.ts";
import { changeOf } from "../../rules/allowlist/change.ts";
import { deviceWarnings } from "../../rules/cdi/warnings.ts";
import { AllowlistIndex } from "../../rules/matching/allowlist-index.ts";
import type { Family } from "../../rules/owners/families.ts";
import { pluralize, printable } from "../../rules/text/printable.ts";
import { shellWord } from "../../rules/text/shell.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { defaultProfile } from "../../schemas/kubernetes/profiles.ts";
import { describeLoss, printEffects, revisionAsManifest } from "../allowlists/preview.ts";
import { type FoundAllowlist, readAllowlists } from "../allowlists/read.ts";
import type { AuditTrailOptions } from "../fleet/requesters.ts";
import { note, type OutputFormat, print, printJson, warn } from "../output/print.ts";
import { type SarifResult, sarifOf } from "../output/sarif.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";
import { type InputWorkload, readInputWorkloads, type WorkloadOptions } from "../workloads/read.ts";

interface CheckOptions extends WorkloadOptions, Omit<AuditTrailOptions, "clusterName"> {
  allowlist?: string[];
  clusterName?: string[];
  /** These two are for `--fleet`. */
  as?: string[];
  timeout?: number;
  output: OutputFormat | "sarif";
}

interface Result extends InputWorkload {
  decision: Decision;
  /** In the preview of a change: the decision with the allowlists that the cluster has now. */
  before?: Decision;
  /** Whether it makes the verdict negative. */
  fails: boolean;
  warnings: string[];
}

export async function check(manifests: string[], options: CheckOptions): Promise<ExitStatus> {
  refuseMisuse(options);
  const now = Date.now();
  const found = await readAllowlists(options.allowlist ?? []);
  const isPreview = Boolean(options.cluster) && found.size > 0;
  const { workloads, installed } = await readInputWorkloads(manifests, options, { revisions: isPreview });
  const change = changeOf(installed, [...found.values()]);
  if (installed.length > 0) printEffects(change.effects);
  const allowlists = new AllowlistIndex(change.allowlists);
  const present = isPreview ? new AllowlistIndex(installed.map(({ allowlist }) => allowlist)) : undefined;

  const results = withoutRepeats(
    workloads.map((input): Result => {
      const { workload, profile, revision } = input;
      const decision = decide(workload, { profile, allowlists }, now);
      const before = present && decide(workload, { profile, allowlists: present }, now);
      // A change answers only for what it breaks. But a cluster's first allowlists are meant to cover all that runs.
      const isAnswerable = !before || before.allowed || (installed.length === 0 && revision === undefined);
      const warnings = decision.allowed
        ? [...expiryWarnings(decision, now), ...gkeWarnings(workload, decision), ...deviceWarnings(workload)]
        : [];
      return { ...input, decision, before, fails: !decision.allowed && isAnswerable, warnings };
    }),
  );

  const auditTrail = options.since && (await import("../fleet/requesters.ts"));
  const requesters =
    options.since &&
    (await auditTrail?.refusedRequesters(options.since, results, allowlists, {
      ...options,
      clusterName: options.clusterName?.[0],
    }));

  if (options.output === "json")
    printJson(requesters ? { workloads: results.map(asJson), requesters } : results.map(asJson));
  else if (options.output === "sarif") printJson(sarifOf(results.flatMap(sarifResultsOf)));
  else if (isPreview) printPreview(results, found, options);
  else printResults(results, found, options);
  if (requesters && options.output === "text") auditTrail?.printRequesters(requesters);
  if (options.cluster && results.some((it) => isRefused(it) && it.workload.namespace === addonNamespace))
    note(`An add-on in ${addonNamespace} is admitted whatever this says, unless that namespace has a mode of its own.`);
  return results.some(({ fails }) => fails) || requesters?.length ? exitStatus.refused : exitStatus.success;
}

function refuseMisuse({ since, cluster, output, config, dir, clusterName, as, timeout }: CheckOptions): void {
  if (since && (!cluster || output === "sarif"))
    throw new HallpassError("usage", "--since goes with --cluster, and prints text or JSON.");
  if (!since && (config ?? dir ?? clusterName) !== undefined)
    throw new HallpassError("usage", "--config, --dir and --cluster-name go with --since or --fleet.");
  if (clusterName && clusterName.length > 1) throw new HallpassError("usage", "--since takes one --cluster-name.");
  if ((as ?? timeout) !== undefined) throw new HallpassError("usage", "--as and --timeout go with --fleet.");
}

const isLive = ({ revision }: Result) => revision === undefined;
const isRefused = ({ decision }: Result) => !decision.allowed;
const isRefusedByChange = ({ decision, before }: Result) => Boolean(before?.allowed) && !decision.allowed;
const countWorkloads = (results: Result[]) => new Set(results.filter(isLive).map(({ family }) => family)).size;
const revisionLead = ({ revision }: Result) => (revision === undefined ? "" : `Revision ${revision} of `);
const absence = () => "is not installed: it is in none of the files given with --allowlist";

/** In a cluster, a Pod is worth listing only if it shows something that its template and its siblings do not. */
function withoutRepeats(results: Result[]): Result[] {
  const seen = new Map<Family, Set<string>>();
  return results.filter((result) => {
    if (!result.family) return true;
    // A revision has no say in which Pods are listed, and each is a rollback of its own.
    if (!isLive(result)) return isRefused(result);
    const { allowed, needs, allowlist, mismatches } = asJson(result);
    const outcomes = seen.get(result.family) ?? new Set();
    seen.set(result.family, outcomes);
    const known = outcomes.size;
    for (const fact of [`${isRefusedByChange(result)} ${allowed} ${allowlist}`, ...needs, ...mismatches])
      outcomes.add(fact);
    return outcomes.size > known;
  });
}

function asJson(result: Result) {
  const { path, family, revision, workload, decision, before, warnings } = result;
  return {
    file: path ?? null,
    kind: workload.kind,
    name: workload.name,
    namespace: workload.namespace ?? null,
    ...(family && { partOf: `${family.head.kind}/${family.head.name}` }),
    allowed: decision.allowed,
    needs: decision.needs.map(({ exemption }) => exemption),
    allowlist: (decision.allowed && decision.allowlist?.name) || null,
    closest: (!decision.allowed && decision.closest?.allowlist.name) || null,
    mismatches: decision.allowed ? [] : mismatchesOf(decision, absence),
    warnings,
    ...(before && {
      revision: revision ?? null,
      refusedByChange: isRefusedByChange(result),
      allowedNow: before.allowed,
      allowlistNow: (before.allowed && before.allowlist?.name) || null,
    }),
  };
}

function sarifResultsOf(result: Result): SarifResult[] {
  const { path, lineOf, workload, decision, fails, warnings } = result;
  const subject = revisionLead(result) + describeWorkload(workload);
  const remark = (rule: string, level: SarifResult["level"], text: string, field?: string): SarifResult => {
    return { rule, level, text: `${subject}: ${text}`, subject, path, line: lineOf?.(field) };
  };
  if (decision.allowed) return warnings.map((warning) => remark("allowlist-warning", "warning", warning));

  const level = fails ? "error" : "warning";
  const lead = decision.closest ? `differs from allowlist ${decision.closest.allowlist.name} in ` : "";
  return [
    ...decision.needs.flatMap(({ exemption, violations }) =>
      violations.map(({ field, does }) =>
        remark(exemption, level, `${field} ${does}, and no allowlist admits it.`, field),
      ),
    ),
    ...mismatchesOf(decision, absence).map((line) =>
      remark("allowlist-mismatch", level, lead + line, line.split(": ")[0]),
    ),
  ];
}

function printResults(results: Result[], found: Map<string, FoundAllowlist>, options: CheckOptions): void {
  // Most of a cluster is ordinary.
  for (const result of results)
    if (!options.cluster || result.decision.needs.length > 0) printResult(result, found, options);
  if (options.cluster) print(tally(results));
}

/** What the change breaks comes last, where it stays on the screen. */
function printPreview(results: Result[], found: Map<string, FoundAllowlist>, options: CheckOptions): void {
  const lost = results.filter(isRefusedByChange);
  const sections = {
    "Admitted after the change:": results.filter(({ decision }) => decision.allowed && decision.needs.length > 0),
    "Refused already:": results.filter((result) => isRefused(result) && !isRefusedByChange(result)),
    "Admitted now, refused after the change:": lost,
  };
  for (const [title, members] of Object.entries(sections)) {
    if (members.length === 0) continue;
    print(title);
    for (const result of members) printResult(result, found, options);
    print("");
  }
  print(tally(results), describeLoss(countWorkloads(lost), lost.filter((result) => !isLive(result)).length));
}

function tally(results: Result[]): string {
  return `${countWorkloads(results.filter(isRefused))} of ${pluralize(countWorkloads(results), "workload")} would be refused.`;
}

function printResult(result: Result, found: Map<string, FoundAllowlist>, options: CheckOptions): void {
  const { workload, decision, before, warnings } = result;
  for (const warning of warnings) warn(`${describeWorkload(workload)}: ${warning}`);
  if (decision.allowed) {
    const { allowlist } = decision;
    const reason = allowlist?.terms.reason ? ` (${printable(allowlist.terms.reason)})` : "";
    print(
      `${describeWorkload(workload)} ${allowlist ? `is admitted by ${allowlist.name}${reason}` : "needs no allowlist"}.`,
    );
    return;
  }
  const [summary, ...details] = explainDenial(workload, decision, {
    maxDifferences: 1000,
    absence,
    manifest: sameInput(result, options.cluster ? workload.namespace : options.namespace),
    fileOf: (name) => shellWord(found.get(name)?.path ?? name),
  });
  const admitter = before?.allowed && before.allowlist ? [`  Admitted now by ${before.allowlist.name}.`] : [];
  print(revisionLead(result) + summary, ...admitter, ...details);
}

/** The arguments that give `generate` what this run had. */
function sameInput({ path, profile, workload, revision }: Result, namespace: string | undefined): string {
  const options = [namespace && `--namespace ${namespace}`, profile !== defaultProfile && `--profile ${profile}`];
  const inCluster = revision === undefined ? "--cluster" : revisionAsManifest(workload, revision);
  return [path === undefined ? inCluster : shellWord(path), ...options].filter(Boolean).join(" ");
}
