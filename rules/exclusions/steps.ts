import { shellWord } from "../text/shell.ts";
import type { Engine } from "./exclusion.ts";
import type { NamespaceMatch } from "./namespaces.ts";
import { enforceLabel } from "./pod-security.ts";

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

interface Subject {
  engine: Engine;
  namespace: string;
  by: NonNullable<ReturnType<NamespaceMatch>>;
}

/** No other engine knows of passes. So an exclusion that a workload needs goes only with its policy, and never before it. */
export function stepFor(reason: Reason, subject: Subject): string {
  const name = engineNames[subject.engine];
  switch (reason) {
    case "unused":
      return removal(subject);
    case "lacksPasses":
    case "hasPasses":
      return handOver(subject);
    case "beyondPasses":
      return `${name} checks more here than Hallpass's profile does, so passes cannot take its place.`;
    case "recovery":
      return `It keeps ${name} from blocking its own pods or the control plane's, which the cluster needs to recover.`;
    case "otherPolicies":
      return `It turns off all of ${name} here, and some of its policies are not about privileges or were not read. Try those on this namespace with ${tester(subject)}.`;
    case "opaque":
      return `The policy can refuse pods that have no privilege, and Hallpass does not run it. Try it on these workloads with ${tester(subject)}.`;
    case "unreadWorkloads":
      return "No workload that was read needs it, but some could not be read. See the warnings.";
  }
}

function removal(subject: Subject): string {
  const { engine, namespace, by } = subject;
  if (engine === "pod-security")
    return `Run kubectl label --overwrite namespace ${shellWord(namespace)} ${enforceLabel}=baseline, first with --dry-run=server.`;
  const edit = {
    // An entry with no namespace left would apply to all of them.
    name: `Remove ${namespace} from it, and remove the whole entry if it names no other namespace.`,
    pattern: `Narrow its pattern so that it leaves out ${namespace}. Other namespaces may still need it.`,
    selector: `Change its selector, or the labels of ${namespace}, so that the policy applies there.`,
  }[by];
  return `${edit} Hallpass does not run the policy, so confirm with ${tester(subject)}.`;
}

function handOver({ engine, namespace }: Subject): string {
  return engine === "pod-security"
    ? `Once the passes are installed and Hallpass enforces in ${namespace}, the label lets nothing else in. Keep the label: baseline refuses these workloads whatever pass they have.`
    : `Once the passes are installed and Hallpass enforces wherever the policy applies, delete the policy's checks of privileges, and this with them. Do not remove this alone: ${engineNames[engine]} does not know of passes.`;
}

function tester({ engine }: Subject): string {
  return engine === "kyverno" ? "kyverno apply" : "gator test";
}
