import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import { append } from "../collections/lists.ts";
import { needsOf } from "../constraints/profiles.ts";
import { compareText, unique } from "../text/order.ts";
import { namespaceOf, type Workload } from "../workload/workload.ts";
import { isReplacedBy, type PolicyCheck } from "./checks.ts";
import { type Engine, type EngineObject, type Exclusion, Findings } from "./exclusion.ts";
import { isGatekeeperHome, readGatekeeper } from "./gatekeeper.ts";
import { readKyverno } from "./kyverno.ts";
import { isSelected, type Namespace } from "./namespaces.ts";
import { enforceLabel, privilegedLabel } from "./pod-security.ts";
import { type Reason, stepFor, type Verdict, verdicts } from "./steps.ts";

/** A template or a pod in the cluster. */
export interface JudgedWorkload {
  /** What it is part of, as `KIND/NAME`. */
  partOf: string;
  workload: Workload;
  profile: ProfileName;
  /** By the allowlists that the cluster has now. */
  isAdmitted: boolean;
  /** A static pod needs no pass, and other engines still judge its mirror. */
  isStatic?: boolean;
}

export interface ExclusionAdvice {
  engine: Engine;
  object: string;
  field: string;
  partial: boolean;
  verdict: Verdict;
  /** The workloads that the policy may refuse without it. */
  neededBy: string[];
  step: string;
}

export interface ExemptNamespace {
  name: string;
  needPass: string[];
  havePass: string[];
  exclusions: ExclusionAdvice[];
}

export interface ExclusionReport {
  exemptNamespaces: ExemptNamespace[];
  /** Those that Pod Security treats as the API server's configuration says. */
  unlabelledNamespaces: string[];
  unread: string[];
}

interface Cluster {
  namespaces: readonly Namespace[];
  /** Kyverno's and Gatekeeper's. */
  objects: readonly EngineObject[];
  workloads: readonly JudgedWorkload[];
  /** Whether some could not be read. */
  lacksWorkloads: boolean;
  lacksObjects: boolean;
  /** The kinds that can make pods later, and were not read. */
  unreadKinds?: readonly string[];
}

/** What keeps us from knowing all that an exclusion is for. */
interface Doubts {
  lacksWorkloads: boolean;
  unreadKinds: readonly string[];
  hasOtherPolicies(engine: Engine): boolean;
  /** Whether the cluster may need its pods to recover. */
  isVital(namespace: Namespace): boolean;
}

/** Each exclusion is judged as if the others were gone, so that the advice holds in whatever order it is followed. */
export function adviseOnExclusions(cluster: Cluster): ExclusionReport {
  const { namespaces, objects, workloads, lacksWorkloads, lacksObjects, unreadKinds = [] } = cluster;
  const findings = new Findings();
  readKyverno(objects, findings);
  readGatekeeper(objects, findings);
  const exclusions = [privilegedLabel, ...findings.exclusions];
  const doubts: Doubts = {
    lacksWorkloads,
    unreadKinds,
    isVital: (it) => it.name.startsWith("kube-") || findings.homes.has(it.name) || isGatekeeperHome(it),
    hasOtherPolicies: (engine) => lacksObjects || findings.unread.length > 0 || findings.withOtherPolicies.has(engine),
  };
  const byNamespace = new Map<string, JudgedWorkload[]>();
  const injected: JudgedWorkload[] = [];
  for (const it of workloads)
    if (it.workload.custom?.isSidecar) injected.push(it);
    else append(byNamespace, namespaceOf(it.workload), it);

  const sorted = namespaces.toSorted((a, b) => compareText(a.name, b.name));
  const exemptNamespaces = sorted.flatMap((namespace): ExemptNamespace[] => {
    const residents = [
      ...(byNamespace.get(namespace.name) ?? []),
      ...injected.filter((it) => mayBeInjected(it.workload, namespace)),
    ].map(withNeeds);
    const advice = exclusions.flatMap((it) => adviceOn(it, namespace, residents, doubts) ?? []);
    if (advice.length === 0) return [];
    const needPass = new Set(namesOf(residents.filter(lacksPass)));
    const havePass = namesOf(residents.filter(({ needs, partOf }) => needs.length > 0 && !needPass.has(partOf)));
    return [{ name: namespace.name, needPass: [...needPass], havePass, exclusions: advice }];
  });
  const unlabelled = sorted.filter(({ labels }) => labels && labels[enforceLabel] === undefined);
  return { exemptNamespaces, unlabelledNamespaces: unlabelled.map(({ name }) => name), unread: findings.unread };
}

/** A SidecarSet is in no namespace, and adds to the pods of all that it does not rule out. */
function mayBeInjected({ namespace: only, custom }: Workload, namespace: Namespace): boolean {
  const selector = custom?.namespaceSelector;
  return (only ?? namespace.name) === namespace.name && (!selector || isSelected(selector, namespace) !== false);
}

interface Resident extends JudgedWorkload {
  needs: string[];
}

function withNeeds(it: JudgedWorkload): Resident {
  return { ...it, needs: it.isStatic ? [] : needsOf(it.workload, it.profile).map(({ exemption }) => exemption) };
}

const lacksPass = ({ needs, isAdmitted }: Resident) => needs.length > 0 && !isAdmitted;
const namesOf = (residents: Resident[]) => unique(residents.map(({ partOf }) => partOf));

function adviceOn(exclusion: Exclusion, namespace: Namespace, residents: Resident[], doubts: Doubts) {
  const by = exclusion.covers(namespace);
  const checks = by ? unique(exclusion.policies.flatMap((it) => (it.appliesTo(namespace) ? it.checks : []))) : [];
  if (!by || checks.length === 0) return undefined;
  const dependents = residents.filter(({ workload }) => checks.some((check) => check.mayRefuse(workload)));

  function reason(): Reason {
    if (doubts.isVital(namespace)) return "recovery";
    if (exclusion.isEngineWide && doubts.hasOtherPolicies(exclusion.engine)) return "otherPolicies";
    const isOpaque = checks.some(({ level }) => level === undefined);
    if (isOpaque && residents.length > 0) return "opaque";
    if (dependents.length === 0) return doubts.lacksWorkloads ? "unreadWorkloads" : "unused";
    if (!dependents.every((it) => isAllForPasses(it, checks))) return "beyondPasses";
    // Once Hallpass enforces, it also asks for passes that this policy never needed.
    return residents.some(lacksPass) ? "lacksPasses" : "hasPasses";
  }
  const { engine, object = `Namespace ${namespace.name}`, field, form, isPartial: partial = false } = exclusion;
  const found = reason();
  const loosened = checks.flatMap((it) => it.loosened ?? []);
  const step = stepFor(found, {
    engine,
    namespace: namespace.name,
    form,
    by,
    loosened,
    unreadKinds: doubts.unreadKinds,
  });
  return { engine, object, field, partial, verdict: verdicts[found], neededBy: namesOf(dependents), step };
}

/** Whether Hallpass makes all of the checks, and a pass is what lets the workload past each that refuses it. */
function isAllForPasses({ workload, profile, needs, isStatic }: Resident, checks: PolicyCheck[]): boolean {
  const isForPass = (check: PolicyCheck) =>
    isStatic || !check.mayRefuse(workload) || check.exemptions.some((it) => needs.includes(it));
  return checks.every((check) => isReplacedBy(check, profile) && isForPass(check));
}
