import "../io/short-run.ts";
import { type Decision, decide, expiryWarnings, gkeWarnings } from "../../rules/admission/decide.ts";
import { explainDenial, mismatchesOf } from "../../rules/admission/explain.ts";
import { AllowlistIndex } from "../../rules/matching/allowlist-index.ts";
import { counted, printable } from "../../rules/text/printable.ts";
import { shellWord } from "../../rules/text/shell.ts";
import type { Family } from "../../rules/workload/families.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import type { ProfileName } from "../../schemas/profiles.ts";
import { type FoundAllowlist, readAllowlists } from "../io/allowlists.ts";
import { type ExitStatus, exitStatus } from "../io/exit-status.ts";
import { type OutputFormat, print, printJson, warn } from "../io/output.ts";
import type { Remark } from "../io/sarif.ts";
import { sarifOf } from "../io/sarif.ts";
import type { Subject, SubjectOptions } from "../io/subjects.ts";
import { readSubjects } from "../io/subjects.ts";

export interface CheckOptions extends SubjectOptions {
  allowlist?: string[];
  output: OutputFormat | "sarif";
}

interface Result extends Subject {
  decision: Decision;
  warnings: string[];
}

export async function check(manifests: string[], options: CheckOptions): Promise<ExitStatus> {
  const now = Date.now();
  const found = await readAllowlists(options.allowlist ?? []);
  const { subjects, installed } = await readSubjects(manifests, options, true);
  // A file takes the place of the installed allowlist that has its name.
  const allowlists = new AllowlistIndex([...[...found.values()].map(({ allowlist }) => allowlist), ...installed]);

  const results = withoutRepeats(
    subjects.map((subject): Result => {
      const { workload, profile } = subject;
      const decision = decide(workload, { profile, allowlists }, now);
      const warnings = decision.allowed ? [...expiryWarnings(decision, now), ...gkeWarnings(workload, decision)] : [];
      return { ...subject, decision, warnings };
    }),
  );

  if (options.output === "json") printJson(results.map(asJson));
  else if (options.output === "sarif") printJson(sarifOf(results.flatMap(remarksOn)));
  else printResults(results, found, options);
  return results.every(({ decision }) => decision.allowed) ? exitStatus.success : exitStatus.refused;
}

const absence = () => "is not installed: it is in none of the files given with --allowlist";

/** In a cluster, a Pod is worth listing only if it shows something that its template and its siblings do not. */
function withoutRepeats(results: Result[]): Result[] {
  const seen = new Map<Family, Set<string>>();
  return results.filter((result) => {
    if (!result.family) return true;
    const { allowed, needs, allowlist, mismatches } = asJson(result);
    const fates = seen.get(result.family) ?? new Set();
    seen.set(result.family, fates);
    const known = fates.size;
    for (const fact of [`${allowed} ${allowlist}`, ...needs, ...mismatches]) fates.add(fact);
    return fates.size > known;
  });
}

function asJson({ path, family, workload, decision, warnings }: Result) {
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
  };
}

function remarksOn({ path, lineOf, workload, decision, warnings }: Result): Remark[] {
  const subject = describeWorkload(workload);
  const remark = (rule: string, level: Remark["level"], text: string, field?: string): Remark => {
    return { rule, level, text: `${subject}: ${text}`, subject, path, line: lineOf?.(field) };
  };
  if (decision.allowed) return warnings.map((warning) => remark("allowlist-warning", "warning", warning));

  const lead = decision.closest ? `differs from allowlist ${decision.closest.allowlist.name} in ` : "";
  return [
    ...decision.needs.flatMap(({ exemption, breaches }) =>
      breaches.map(({ field, does }) =>
        remark(exemption, "error", `${field} ${does}, and no allowlist admits it.`, field),
      ),
    ),
    ...mismatchesOf(decision, absence).map((line) =>
      remark("allowlist-mismatch", "error", lead + line, line.split(": ")[0]),
    ),
  ];
}

function printResults(results: Result[], found: Map<string, FoundAllowlist>, options: CheckOptions): void {
  // Most of a cluster is ordinary.
  for (const result of results)
    if (!options.cluster || result.decision.needs.length > 0) printResult(result, found, options);
  if (!options.cluster) return;
  const count = (some: Result[]) => new Set(some.map(({ family }) => family)).size;
  print(
    `${count(results.filter(({ decision }) => !decision.allowed))} of ${counted(count(results), "workload")} would be refused.`,
  );
}

function printResult(result: Result, found: Map<string, FoundAllowlist>, options: CheckOptions): void {
  const { path, profile, workload, decision, warnings } = result;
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
      manifest: sameInput(path, profile, options.cluster ? workload.namespace : options.namespace),
      fileOf: (name) => shellWord(found.get(name)?.path ?? name),
    }),
  );
}

/** The arguments that give `generate` what this run had. */
function sameInput(path: string | undefined, profile: ProfileName, namespace: string | undefined): string {
  const options = [namespace && `--namespace ${namespace}`, profile !== "autopilot" && `--profile ${profile}`];
  return [path === undefined ? "--cluster" : shellWord(path), ...options].filter(Boolean).join(" ");
}
