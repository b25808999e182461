import { hostNamespaces } from "../workload/workload.ts";
import type { Constraint } from "./constraint.ts";

export const sharedHostNamespaces: Constraint = {
  exemption: "autogke-disallow-hostnamespaces",
  violations: (spec) =>
    hostNamespaces.filter((field) => spec[field]).map((field) => ({ field, does: `uses ${field}` })),
  filter: { pod: hostNamespaces.map((field) => `spec.?${field}.orValue(false)`).join(" || ") },
};
