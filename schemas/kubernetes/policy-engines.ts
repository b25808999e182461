import * as z from "zod";

// The parts of Kyverno's and Gatekeeper's objects that say which namespaces a policy leaves alone.

const list = <Item extends z.ZodType>(item: Item) => z.array(item).default([]);
const strings = list(z.string());

export const selector = z
  .object({
    matchLabels: z.record(z.string(), z.string()).default({}),
    matchExpressions: list(
      z.object({ key: z.string(), operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]), values: strings }),
    ),
  })
  .optional();

/** Any other field, such as `names` or `subjects`, limits it to some pods. */
const filter = z.looseObject({
  resources: z
    .looseObject({ kinds: strings, operations: strings, namespaces: strings, namespaceSelector: selector })
    .prefault({}),
});
const filters = filter.extend({ any: list(filter), all: list(filter) });

const overrides = list(z.object({ action: z.string(), namespaces: strings, namespaceSelector: selector }));

export const kyvernoPolicy = z.object({
  admission: z.boolean().default(true),
  validationFailureAction: z.string().default("Audit"),
  validationFailureActionOverrides: overrides,
  rules: list(
    z.object({
      name: z.string(),
      match: filters.prefault({}),
      exclude: filters.prefault({}),
      preconditions: z.unknown().optional(),
      celPreconditions: z.unknown().optional(),
      validate: z
        .looseObject({
          failureAction: z.string().optional(),
          failureActionOverrides: overrides,
          podSecurity: z
            .object({ level: z.enum(["privileged", "baseline", "restricted"]), exclude: list(z.unknown()) })
            .optional(),
        })
        .optional(),
    }),
  ),
});

export const kyvernoException = z.object({
  match: filters,
  conditions: z.unknown().optional(),
  podSecurity: list(z.unknown()),
  exceptions: list(z.object({ policyName: z.string(), ruleNames: strings })),
});

const expressions = list(z.object({ expression: z.string() }));

export const kyvernoCelPolicy = z.object({
  validationActions: z.array(z.string()).default(["Deny"]),
  evaluation: z.object({ admission: z.object({ enabled: z.boolean().optional() }).optional() }).optional(),
  matchConstraints: z
    .object({
      namespaceSelector: selector,
      objectSelector: selector,
      excludeResourceRules: list(z.unknown()),
      resourceRules: list(z.object({ resources: strings })),
    })
    .prefault({}),
  matchConditions: expressions,
  variables: expressions,
  validations: expressions,
});

export const kyvernoCelException = z.object({
  policyRefs: list(z.object({ name: z.string() })),
  matchConditions: expressions,
});

const webhook = z.object({ namespaceSelector: selector, objectSelector: selector });

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export const kyvernoSettings = z.object({
  resourceFilters: z.string().default(""),
  matchConditions: z.string().default(""),
  /** Older releases have a list, of which they use the first. */
  webhooks: z
    .string()
    .default("{}")
    .transform(parseJson)
    .pipe(z.union([webhook, z.array(webhook).transform(([first]) => first)])),
});

export const gatekeeperConstraint = z.object({
  enforcementAction: z.string().default("deny"),
  scopedEnforcementActions: list(
    z.object({ action: z.string(), enforcementPoints: list(z.object({ name: z.string() })) }),
  ),
  match: z
    .object({
      kinds: list(z.object({ kinds: strings })),
      namespaces: strings,
      excludedNamespaces: strings,
      name: z.string().optional(),
      labelSelector: selector,
      namespaceSelector: selector,
    })
    .prefault({}),
  parameters: z.unknown().optional(),
});

export const gatekeeperConfig = z.object({
  match: list(z.object({ excludedNamespaces: strings, processes: strings })),
});

export type KyvernoFilter = z.infer<typeof filter>;
export type KyvernoFilters = z.infer<typeof filters>;
export type KyvernoPolicy = z.infer<typeof kyvernoPolicy>;
