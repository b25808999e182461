import type { ContainerEntry } from "../../schemas/documents/allowlist.ts";
import type { FieldErrors } from "../documents/problems.ts";
import { inWords } from "../text/printable.ts";
import { type Allowlist, entryLists, envFromTypes, sourcesIn } from "./compiled.ts";

/** Warns of what is valid only because GKE's schema takes it. `errors` is at `matchingCriteria`. */
export function doubtfulFields(
  { document: { matchingCriteria: criteria }, terms }: Allowlist,
  errors: FieldErrors,
): void {
  if (criteria.containers?.length === 0 && !terms.sidecar)
    errors.at("containers").warn("there are none, so it admits no pod", "List the workload's containers.");
  for (const list of entryLists) errors.each(list, criteria[list], namelessSources);
  errors.each("volumes", criteria.volumes, (entry, at) => {
    const sources = sourcesIn(entry);
    if (sources.length > 1) at.warn(`has ${inWords(sources)}, so it admits no volume`, "Write an entry for each.");
  });
  if (criteria.securityContext?.fsGroupChangePolicy)
    errors
      .at("securityContext", "fsGroupChangePolicy")
      .warn("only GKE's older schema has it", "Hallpass enforces it. Remove it before you give this file to GKE.");
}

function namelessSources({ envFrom }: ContainerEntry, errors: FieldErrors): void {
  errors.each("envFrom", envFrom, (sources, at) => {
    for (const type of envFromTypes)
      if (sources[type] && !sources[type].name)
        at.at(type).warn("has no name, so it admits nothing", "Give the name, or remove it.");
  });
}
