import type { ClusterSettings, Entry } from "../../schemas/records/catalog.ts";
import type { Invalidations } from "../allowlist/compiled.ts";
import { withTerms } from "../allowlist/lazy.ts";
import { candidateIn, forWave, hashOf, withCandidate } from "../catalog/candidates.ts";
import type { Signed } from "../catalog/envelope.ts";
import { fileId } from "../catalog/paths.ts";
import { workloadId } from "../workload/lineage.ts";
import type { Compiled } from "./content.ts";
import type { ClusterWorkloads } from "./held-workloads.ts";
import { describeSample, sampleOf } from "./hold-reports.ts";
import { type Hold, InForce } from "./in-force.ts";
import { strandedBy } from "./stranded.ts";

interface TrialInput {
  before: InForce;
  holds: Hold[];
  settings: Signed<ClusterSettings>;
  /** By file id. */
  heard: ReadonlyMap<string, Signed<Entry>>;
  compile(entry: Signed<Entry>): Compiled;
  invalidations: Invalidations;
  workloads(): ClusterWorkloads | undefined;
  now: number;
}

export interface Objections {
  /** Why the cluster does not switch to the candidate that has reached its wave, by file id. */
  declined: Map<string, string>;
  /** What is wrong with each file's newest candidate, which halts its rollout. */
  newest: Map<string, string>;
}

/** Tries each candidate on the cluster's workloads. Every cluster does so at once, whichever wave it is in. */
export function objectionsOf(input: TrialInput): Objections {
  const rolling = [...input.heard].filter(([, { value }]) => value.candidates);
  const trial = (choose: (entry: Signed<Entry>) => Signed<Entry>) =>
    new Map(
      rolling.map(([id, entry]) => [id, choose(entry)] as const).filter(([id, view]) => isUntried(id, view, input)),
    );
  const due = trial((entry) => forWave(entry, input.settings.value));
  const newest = trial((entry) => withCandidate(entry, hashOf(entry.value.candidates?.at(-1)?.content)));
  if (due.size + newest.size === 0) return { declined: new Map(), newest: new Map() };

  const workloads = input.workloads();
  const unknown = "the new version waits until the cluster's workloads are known. Check the cluster agent's log.";
  const replacing = [...due.keys()].filter((id) => input.before.grants.has(id));
  return {
    declined: workloads ? refusals(due, workloads, input) : new Map(replacing.map((id) => [id, unknown])),
    newest: refusals(newest, workloads, input),
  };
}

function isUntried(id: string, { value }: Signed<Entry>, { before }: TrialInput): boolean {
  const candidate = candidateIn(value);
  const installed = before.grants.get(id)?.entry.value.content;
  return candidate !== undefined && !candidate.forced && hashOf(installed) !== hashOf(candidate.content);
}

function refusals(views: Map<string, Signed<Entry>>, workloads: ClusterWorkloads | undefined, input: TrialInput) {
  const { before, settings, compile, invalidations, now } = input;
  const reasons = new Map<string, string>();
  for (const [id, view] of views) {
    const { error } = compile(view);
    if (error) reasons.set(id, error);
  }
  const tried = [...views].filter(([id]) => !reasons.has(id));
  const files = new Map<string, { entry: Signed<Entry> }>([
    ...before.grants,
    ...tried.map(([id, entry]) => [id, { entry }] as const),
  ]);
  // A file that was deleted before its next upload is in force only as a hold.
  const held = new Map(input.holds.map((hold) => [fileId(hold.entry.value), hold]));
  const leaving = tried.map(([id]) => {
    const grant = before.grants.get(id) ?? held.get(id);
    return [id, (grant ? before.allowlistsOf(grant) : []).map((it) => withTerms(it, { held: {} }))] as const;
  });
  const after = new InForce({ settings, files }, compile, invalidations);
  for (const [id, stranded] of strandedBy(new Map(leaving), after, workloads?.dependents ?? [], now)) {
    const refused = new Map(stranded.map(({ dependent: { partOf } }) => [workloadId(partOf), partOf]));
    reasons.set(id, `the new version would refuse ${describeSample(sampleOf([...refused.values()]))}`);
  }
  return reasons;
}
