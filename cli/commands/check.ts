import "../io/short-run.ts";
import { type Decision, decide, expiryWarnings, gkeWarnings } from "../../rules/admission/decide.ts";
import { explainDenial, mismatchesOf } from "../../rules/admission/explain.ts";
import { AllowlistIndex } from "../../rules/matching/allowlist-index.ts";
import { printable } from "../../rules/text/printable.ts";
import { shellWord } from "../../rules/text/shell.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import type { ProfileName } from "../../schemas/profiles.ts";
import { type FoundAllowlist, readAllowlists } from "../io/allowlists.ts";
import { type ExitStatus, exitStatus } from "../io/exit-status.ts";
import { type FoundWorkload, readWorkloads } from "../io/manifests.ts";
import { type OutputFormat, print, printJson, warn } from "../io/output.ts";

export interface CheckOptions {
  allowlist?: string[];
  profile: ProfileName;
  namespace?: string;
  output: OutputFormat;
}

interface Result extends FoundWorkload {
  decision: Decision;
  warnings: string[];
}

export async function check(manifests: string[], options: CheckOptions): Promise<ExitStatus> {
  const now = Date.now();
  const found = await readAllowlists(options.allowlist ?? []);
  const allowlists = new AllowlistIndex([...found.values()].map(({ allowlist }) => allowlist));

  const results = (await readWorkloads(manifests, options.namespace)).map(({ path, workload }): Result => {
    const decision = decide(workload, { profile: options.profile, allowlists }, now);
    const warnings = decision.allowed ? [...expiryWarnings(decision, now), ...gkeWarnings(workload, decision)] : [];
    return { path, workload, decision, warnings };
  });

  if (options.output === "json") printJson(results.map(asJson));
  else for (const result of results) printResult(result, found, options);
  return results.every(({ decision }) => decision.allowed) ? exitStatus.success : exitStatus.refused;
}

const absence = () => "is not installed: it is in none of the files given with --allowlist";

function asJson({ path, workload, decision, warnings }: Result) {
  return {
    file: path,
    kind: workload.kind,
    name: workload.name,
    namespace: workload.namespace ?? null,
    allowed: decision.allowed,
    needs: decision.needs.map(({ exemption }) => exemption),
    allowlist: (decision.allowed && decision.allowlist?.name) || null,
    closest: (!decision.allowed && decision.closest?.allowlist.name) || null,
    mismatches: decision.allowed ? [] : mismatchesOf(decision, absence),
    warnings,
  };
}

function printResult(result: Result, found: Map<string, FoundAllowlist>, { namespace }: CheckOptions): void {
  const { path, workload, decision, warnings } = result;
  for (const warning of warnings) warn(`${describeWorkload(workload)}: ${warning}`);
  if (decision.allowed) {
    const { allowlist } = decision;
    const reason = allowlist?.terms.reason ? ` (${printable(allowlist.terms.reason)})` : "";
    print(
      `${describeWorkload(workload)} ${allowlist ? `is admitted by ${allowlist.name}${reason}` : "needs no allowlist"}.`,
    );
    return;
  }
  print(
    ...explainDenial(workload, decision, {
      most: 1000,
      absence,
      manifest: `${shellWord(path)}${namespace ? ` --namespace ${namespace}` : ""}`,
      fileOf: (name) => shellWord(found.get(name)?.path ?? name),
    }),
  );
}
