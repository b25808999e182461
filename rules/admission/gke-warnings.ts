import { matchingAllowlistLabel } from "../../schemas/kubernetes/markers.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { devices } from "../constraints/devices.ts";
import { isGkeExemption, type Need, needsOf } from "../constraints/profiles.ts";
import type { AllowlistIndex } from "../matching/allowlist-index.ts";
import { differencesOnGke } from "../matching/gke.ts";
import { unique } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import { unplacedWarning, type Warning } from "../text/warnings.ts";
import { requestedAllowlist, type Workload } from "../workload/workload.ts";
import { type Admission, allowlistsUsed } from "./decide.ts";

function refusal(reason: string, topic?: string): Warning {
  return unplacedWarning(`GKE would refuse this: ${reason}`, topic);
}

const noSidecars = refusal("it has no sidecar allowlists");

/** Why GKE, given the same allowlists, would refuse a workload that Hallpass admits. */
export function gkeWarnings(workload: Workload, admission: Admission, allowlists: AllowlistIndex): Warning[] {
  // A request for a device is an annotation, which GKE passes over.
  const needs = needsOf(workload, "autopilot").filter(({ exemption }) => exemption !== devices.exemption);
  const exemptable = needs.filter(({ exemption }) => isGkeExemption(exemption));
  const warnings = [
    ...needs
      .filter((need) => !exemptable.includes(need))
      .flatMap(({ exemption, violations }) =>
        violations.map(({ field, does }) => refusal(`${field} ${does}, and it has no exemption for that`, exemption)),
      ),
    ...whyUnmatched(workload, exemptable, admission, allowlists),
  ];
  return [...new Map(warnings.map((it) => [it.text, it])).values()];
}

/** GKE holds a pod that names an allowlist to that one, privileged or not. Any other pod may match any, or need none. */
function whyUnmatched(workload: Workload, needs: Need[], admission: Admission, allowlists: AllowlistIndex): Warning[] {
  const requested = requestedAllowlist(workload);
  if (requested === undefined && needs.length === 0) return [];
  const meant = requested === undefined ? admission.allowlist : allowlists.get(requested);
  if (requested !== undefined && !meant)
    return [
      refusal(
        `the label ${matchingAllowlistLabel} names allowlist ${printable(requested)}, which is missing`,
        matchingAllowlistLabel,
      ),
    ];

  const differencesFrom = (allowlist: Allowlist) =>
    allowlist.terms.sidecar
      ? [noSidecars]
      : differencesOnGke({ workload, needs, allowlist }).map((it) =>
          refusal(`the pod differs from allowlist ${allowlist.name} in ${it}`, fieldOf(it)),
        );
  const found = meant ? differencesFrom(meant) : [];
  if (found.length === 0) return [];
  const others =
    requested === undefined ? [...allowlists.candidates(workload, needs), ...allowlists.related(workload)] : [];
  if (unique(others).some((it) => it !== meant && differencesFrom(it).length === 0)) return [];
  return allowlistsUsed(admission).some(({ terms }) => terms.sidecar) ? [noSidecars, ...found] : found;
}

function fieldOf(difference: string): string | undefined {
  return difference.split(": ")[0];
}
