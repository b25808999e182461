import { inWords } from "../text/printable.ts";
import { shellWord } from "../text/shell.ts";
import type { Engine } from "./exclusion.ts";
import { enforceLabel } from "./pod-security.ts";
import { editFor, type Removal } from "./removal.ts";

/** What is to become of an exclusion, for each reason. */
export const verdicts = {
  unused: "removable",
  lacksPasses: "needs-passes",
  hasPasses: "replaceable",
  beyondPasses: "keep",
  recovery: "keep",
  otherPolicies: "unknown",
  opaque: "unknown",
  unreadWorkloads: "unknown",
} as const;

export type Reason = keyof typeof verdicts;
export type Verdict = (typeof verdicts)[Reason];

export const engineNames: Record<Engine, string> = {
  "pod-security": "Pod Security",
  kyverno: "Kyverno",
  gatekeeper: "Gatekeeper",
};

interface Subject extends Removal {
  engine: Engine;
  /** What the policy may refuse, and Hallpass admits without a pass. */
  loosened: string[];
  /** The cluster's kinds that can make pods later, and were not read. */
  unreadKinds: readonly string[];
}

/** No other engine knows of passes. So an exclusion that a workload needs goes only with its policy, and never before it. */
export function stepFor(reason: Reason, subject: Subject): string {
  const name = engineNames[subject.engine];
  switch (reason) {
    case "unused":
      return removal(subject) + laterPods(subject);
    case "lacksPasses":
    case "hasPasses":
      return loosening(subject) + handOver(subject) + laterPods(subject);
    case "beyondPasses":
      return `${name} checks more here than Hallpass's profile does, so passes cannot take its place.`;
    case "recovery":
      return "The control plane or a policy engine may run here, and a policy that blocks their pods can keep the cluster from recovering.";
    case "otherPolicies":
      return `It turns off all of ${name} here, and some of its policies are not about privileges or were not read. Try those on this namespace with ${tester(subject)}.`;
    case "opaque":
      return `The policy can refuse pods that have no privilege, and Hallpass does not run it. Try it on these workloads with ${tester(subject)}.`;
    case "unreadWorkloads":
      return "No workload that was read needs it, but some could not be read. See the warnings.";
  }
}

function removal(subject: Subject): string {
  const { engine, namespace } = subject;
  if (engine === "pod-security")
    return `Run kubectl label --overwrite namespace ${shellWord(namespace)} ${enforceLabel}=baseline, first with --dry-run=server.`;
  return `${editFor(subject)} Hallpass does not run the policy, so confirm with ${tester(subject)}.`;
}

function handOver({ engine, namespace }: Subject): string {
  return engine === "pod-security"
    ? `Once the passes are installed and Hallpass enforces in ${namespace}, the label lets nothing else in. Keep the label: baseline refuses these workloads whatever pass they have.`
    : `Once the passes are installed and Hallpass enforces wherever the policy applies, delete the policy's checks of privileges, and this with them. Do not remove this alone: ${engineNames[engine]} does not know of passes.`;
}

function loosening({ loosened }: Subject): string {
  if (loosened.length === 0) return "";
  return `The policy chooses its own values, and may be stricter than Hallpass, which admits ${inWords(loosened)} without a pass. Go on only if you accept that. `;
}

function laterPods({ unreadKinds }: Subject): string {
  if (unreadKinds.length === 0) return "";
  return ` First look for ${unreadKinds.join(", ")}: the pods that they make later were not counted.`;
}

function tester({ engine }: Subject): string {
  return engine === "kyverno" ? "kyverno apply" : "gator test";
}
