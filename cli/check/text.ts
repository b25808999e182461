import { explainDenial } from "../../rules/admission/explain.ts";
import { pluralize, printable } from "../../rules/text/printable.ts";
import { shellWord } from "../../rules/text/shell.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import { defaultProfile } from "../../schemas/kubernetes/profiles.ts";
import { describeLoss, revisionAsManifest } from "../allowlists/preview.ts";
import type { FoundAllowlist } from "../allowlists/read.ts";
import { print, warnOnce } from "../output/print.ts";
import type { WorkloadOptions } from "../workloads/read.ts";
import { absence, isLive, isRefused, isRefusedByChange, type Result, revisionLead } from "./results.ts";

const countWorkloads = (results: Result[]) => new Set(results.filter(isLive).map(({ family }) => family)).size;

/** Most of a cluster is ordinary. */
const isNotable = ({ decision, warnings }: Result) => decision.needs.length > 0 || warnings.length > 0;

export function printResults(results: Result[], found: Map<string, FoundAllowlist>, options: WorkloadOptions): void {
  for (const result of results) if (!options.cluster || isNotable(result)) printResult(result, found, options);
  if (options.cluster) print(tally(results));
}

/** What the change breaks comes last, where it stays on the screen. */
export function printPreview(results: Result[], found: Map<string, FoundAllowlist>, options: WorkloadOptions): void {
  const lost = results.filter(isRefusedByChange);
  const sections = {
    "Admitted after the change:": results.filter((result) => !isRefused(result) && isNotable(result)),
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

export function printWarnings(results: Result[]): void {
  warnOnce(
    results.flatMap(({ workload, warnings }) =>
      warnings.map((it) => {
        const place = describeWorkload(workload);
        return { ...it, text: `${place}: ${it.text}`, place };
      }),
    ),
  );
}

function tally(results: Result[]): string {
  return `${countWorkloads(results.filter(isRefused))} of ${pluralize(countWorkloads(results), "workload")} would be refused.`;
}

function printResult(result: Result, found: Map<string, FoundAllowlist>, options: WorkloadOptions): void {
  const { workload, decision, before } = result;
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
