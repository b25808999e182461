import type { Enforcement } from "../../schemas/config/agent-config.ts";
import { KiB } from "../../schemas/limits.ts";
import { type Impact, type LeavingFile, maxAnswerBytes, type RefusedWorkload } from "../../schemas/records/preview.ts";
import { allowlistsUsed, type Denial } from "../admission/decide.ts";
import { enforcementLevelByNamespace } from "../admission/enforcement.ts";
import { mismatchesOf } from "../admission/explain.ts";
import { decideForReplicas } from "../admission/replicas.ts";
import { type Dependent, withoutEphemeralContainers } from "../admission/running-pods.ts";
import { append, jsonBytes } from "../collections/lists.ts";
import type { AllowlistIndex } from "../matching/allowlist-index.ts";
import { compareText } from "../text/order.ts";
import { printable, truncateList } from "../text/printable.ts";
import { Redactor } from "../text/redaction.ts";
import { workloadId } from "../workload/lineage.ts";

interface Comparison {
  dependents: readonly Dependent[];
  before: AllowlistIndex;
  after: AllowlistIndex;
  leaving: LeavingFile[];
  enforcement: Enforcement;
  now: number;
}

const maxDifferences = 3;
const leavingBytes = 15 * KiB;
const refusedBytes = maxAnswerBytes - leavingBytes - KiB;

export const noImpact: Impact = {
  isAffected: false,
  refusedCount: 0,
  refused: [],
  leavingCount: 0,
  leaving: [],
  losesAll: false,
};

/** Judges each workload before and after a change. It yields between pods, so that its caller can let other work in. */
export function* impactOf({
  dependents,
  before,
  after,
  leaving,
  enforcement,
  now,
}: Comparison): Generator<void, Impact> {
  const [redactor, levelOf] = [new Redactor(enforcement.redact), enforcementLevelByNamespace(enforcement)];
  const refused = new Map<string, RefusedWorkload>();
  let admitsAny = false;
  for (const { workload, profile, family, partOf } of byFamily(dependents)) {
    if (refused.has(workloadId(partOf))) continue;
    yield;
    const pod = { ...withoutEphemeralContainers(workload), redactor };
    const next = decideForReplicas(pod, family, { profile, allowlists: after }, now);
    admitsAny ||= next.allowed;
    if (next.allowed) continue;
    const present = decideForReplicas(pod, family, { profile, allowlists: before }, now);
    if (!present.allowed) continue;
    refused.set(workloadId(partOf), {
      kind: printable(partOf.kind),
      namespace: printable(partOf.namespace),
      name: printable(redactor.name(partOf.name), 253),
      mode: levelOf(partOf.namespace).mode,
      allowlistNow: allowlistsUsed(present)[0]?.name ?? "",
      differences: differencesIn(next, redactor),
    });
  }
  return {
    isAffected: true,
    refusedCount: refused.size,
    refused: firstWithin([...refused.values()].sort(enforcedFirst), refusedBytes),
    leavingCount: leaving.length,
    leaving: firstWithin(leaving.map(shortened), leavingBytes),
    losesAll: before.size > 0 && !admitsAny && before.all.every(({ name }) => !after.get(name)),
  };
}

/** Decisions are remembered for only the last few controllers, so each one's pods must come together. */
function byFamily(dependents: readonly Dependent[]): Dependent[] {
  const families = new Map<string, Dependent[]>();
  for (const it of dependents) append(families, it.family, it);
  return [...families.values()].flat();
}

function differencesIn(denial: Denial, redactor: Redactor): string[] {
  const lines = mismatchesOf(denial, () => "would not be installed");
  return truncateList(lines, maxDifferences).map((line) => printable(redactor.name(line), 500));
}

function enforcedFirst(a: RefusedWorkload, b: RefusedWorkload): number {
  return Number(b.mode === "enforce") - Number(a.mode === "enforce") || compareText(workloadId(a), workloadId(b));
}

function shortened(file: LeavingFile): LeavingFile {
  return { ...file, allowlists: truncateList(file.allowlists, 20) };
}

function firstWithin<T>(items: readonly T[], bytes: number): T[] {
  let left = bytes;
  return items.filter((item) => {
    left -= jsonBytes(item);
    return left >= 0;
  });
}
