import { liveObject } from "../../../clients/kubernetes/resources.ts";
import { adviseOnExclusions } from "../../../rules/exclusions/advice.ts";
import { pod, workloadOf } from "../../support/objects.ts";
import * as made from "../../support/policy-engines.ts";
import type { Parser } from "./parser.ts";

const namespaceSelector = { matchExpressions: [{ key: "a", operator: "NotIn", values: ["b"] }] };
const seeds = [
  made.clusterPolicy(
    { exclude: { all: [{ resources: { namespaces: ["t*"], namespaceSelector } }] } },
    { validationFailureActionOverrides: [{ action: "Audit", namespaces: ["to?ls"] }] },
  ),
  made.policyException(made.inNamespaces("tools")),
  made.validatingPolicy({ matchConditions: [{ expression: "!(request.namespace in ['a', 'tools'])" }] }),
  made.celException("object.metadata.namespace == 'tools'"),
  made.kyvernoConfigMap({ resourceFilters: "[*/*,tools,*]", webhooks: JSON.stringify({ namespaceSelector }) }),
  made.constraint({ excludedNamespaces: ["*ols"], namespaceSelector }, {}, "NoHost"),
  made.constraintTemplate("NoHost", "input.review.object.spec.hostPID"),
  made.gatekeeperConfig(["tools"]),
];
const workloads = [{ partOf: "Pod/agent", workload: workloadOf(pod()), profile: "standard", isAdmitted: false }];

export const engines: Record<string, Parser> = {
  "another policy engine's object": {
    seeds,
    parse(value) {
      // The API server vouches for these fields, and for no others.
      const object = liveObject.safeParse(value).data;
      if (typeof object?.kind !== "string") return undefined;
      const namespaces = [{ name: "tools", labels: { a: "b" } }];
      return adviseOnExclusions({ namespaces, objects: [...seeds, object], workloads });
    },
  },
};
