import "../process/short-run.ts";
import { addonNamespace } from "../../rules/admission/addons.ts";
import { changeOf } from "../../rules/allowlist/change.ts";
import { AllowlistIndex } from "../../rules/matching/allowlist-index.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { printEffects } from "../allowlists/preview.ts";
import { readAllowlists } from "../allowlists/read.ts";
import { asJson, isRefused, judge, sarifResultsOf, withoutRepeats } from "../check/results.ts";
import { printPreview, printResults, printWarnings } from "../check/text.ts";
import type { AuditTrailOptions } from "../fleet/requesters.ts";
import { note, type OutputFormat, printJson } from "../output/print.ts";
import { sarifOf } from "../output/sarif.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";
import { readInputWorkloads, type WorkloadOptions } from "../workloads/read.ts";

interface CheckOptions extends WorkloadOptions, Omit<AuditTrailOptions, "clusterName"> {
  allowlist?: string[];
  exemptNamespaces?: boolean;
  clusterName?: string[];
  /** These two are for `--fleet`. */
  as?: string[];
  timeout?: number;
  output: OutputFormat | "sarif";
}

export async function check(manifests: string[], options: CheckOptions): Promise<ExitStatus> {
  refuseMisuse(options);
  const now = Date.now();
  const found = await readAllowlists(options.allowlist ?? []);
  const isPreview = Boolean(options.cluster) && found.size > 0;
  const { workloads, installed, leftOut } = await readInputWorkloads(manifests, options, { revisions: isPreview });
  const change = changeOf(installed, [...found.values()]);
  if (installed.length > 0) printEffects(change.effects);
  const allowlists = new AllowlistIndex(change.allowlists);
  const present = isPreview ? new AllowlistIndex(installed.map(({ allowlist }) => allowlist)) : undefined;

  const judged = judge(workloads, allowlists, present, now);
  const results = withoutRepeats(judged);

  // The array in JSON has no room for them, and a preview is about one change.
  const wantsExempt = options.exemptNamespaces || (options.output === "text" && !isPreview);
  const engines = leftOut && wantsExempt ? await import("../check/exempt-namespaces.ts") : undefined;
  const exempt = leftOut && (await engines?.readExemptNamespaces(judged, leftOut, options));

  const auditTrail = options.since && (await import("../fleet/requesters.ts"));
  const requesters =
    options.since &&
    (await auditTrail?.refusedRequesters(options.since, results, allowlists, {
      ...options,
      clusterName: options.clusterName?.[0],
    }));

  if (options.output === "text") printWarnings(results);
  if (options.output === "json")
    printJson(requesters || exempt ? { workloads: results.map(asJson), requesters, ...exempt } : results.map(asJson));
  else if (options.output === "sarif") printJson(sarifOf(results.flatMap(sarifResultsOf)));
  else if (isPreview) printPreview(results, found, options);
  else printResults(results, found, options);
  if (exempt && options.output === "text") engines?.printExemptNamespaces(exempt);
  if (requesters && options.output === "text") auditTrail?.printRequesters(requesters);
  if (options.cluster && results.some((it) => isRefused(it) && it.workload.namespace === addonNamespace))
    note(`An add-on in ${addonNamespace} is admitted whatever this says, unless that namespace has a mode of its own.`);
  return results.some(({ fails }) => fails) || requesters?.length ? exitStatus.refused : exitStatus.success;
}

function refuseMisuse(options: CheckOptions): void {
  const { since, cluster, output, config, dir, clusterName, as, timeout, exemptNamespaces } = options;
  if (exemptNamespaces && (!cluster || output === "sarif"))
    throw new HallpassError("usage", "--exempt-namespaces goes with --cluster, and prints text or JSON.");
  if (since && (!cluster || output === "sarif"))
    throw new HallpassError("usage", "--since goes with --cluster, and prints text or JSON.");
  if (!since && (config ?? dir ?? clusterName) !== undefined)
    throw new HallpassError("usage", "--config, --dir and --cluster-name go with --since or --fleet.");
  if (clusterName && clusterName.length > 1) throw new HallpassError("usage", "--since takes one --cluster-name.");
  if ((as ?? timeout) !== undefined) throw new HallpassError("usage", "--as and --timeout go with --fleet.");
}
