import { podSecurityChecks } from "./checks.ts";
import type { Exclusion } from "./exclusion.ts";

export const enforceLabel = "pod-security.kubernetes.io/enforce";

/** It is held against `baseline`, which is the least that could take its place. */
export const privilegedLabel: Exclusion = {
  engine: "pod-security",
  field: `metadata.labels["${enforceLabel}"]`,
  form: "label",
  covers: ({ labels }) => (labels?.[enforceLabel] === "privileged" ? "name" : undefined),
  policies: [{ checks: podSecurityChecks.baseline, appliesTo: () => true }],
};
