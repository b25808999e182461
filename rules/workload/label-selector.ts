import type { LabelSelector } from "../../schemas/documents/tracing-policy.ts";

export function matchesSelector(
  { matchLabels, matchExpressions }: LabelSelector,
  labelOf: (key: string) => string | undefined,
): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labelOf(key) === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const label = labelOf(key);
      const has = label !== undefined && (!operator.endsWith("In") || values.includes(label));
      return has === (operator === "In" || operator === "Exists");
    })
  );
}
