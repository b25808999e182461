import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { FieldError, FieldPath } from "../../schemas/problem.ts";
import { childrenOf } from "../documents/values.ts";
import { quoted } from "../text/printable.ts";
import type { Allowlist } from "./compiled.ts";
import { isPattern } from "./patterns.ts";

// A field is known by the end of its path, without the positions.

/** These take a pattern. A command or a variable's value may really look like one, and is then matched as text. */
const anywhere = /(?:^|\.)(?:image|args|command|env\.(?:name|value)|(?:configMapRef|secretRef|configMap)\.name)$/;
const underAnnotation = /(?:^|\.)(?:(?:volumes|volumeMounts|volumeDevices)\.name|hostPath\.path)$/;

/** Finds patterns in fields that are compared as text, where no pod could ever match them. */
export function misplacedPatterns({ document, terms }: Allowlist): FieldError[] {
  const { exemptions, matchingCriteria, containerImageDigests } = document;
  const limits = [...terms.limits.values()].flatMap((values) => [...values]);
  return [
    ...patternsIn({ exemptions, matchingCriteria, containerImageDigests }, []),
    ...limits.filter(isPattern).map((text) => ({ text, path: ["metadata", "annotations", annotation.limits] })),
  ].flatMap(({ text, path }) => {
    const field = path.filter((step) => typeof step === "string").join(".");
    if (anywhere.test(field) || (terms.patterns && underAnnotation.test(field))) return [];
    const remedy = underAnnotation.test(field)
      ? `Write it out, or add the annotation ${annotation.patterns}: "true".`
      : "Write it out, once for each value that is needed.";
    return { path, message: `${quoted(text)} is a pattern, and this field takes none`, remedy };
  });
}

function patternsIn(value: unknown, path: FieldPath): { text: string; path: FieldPath }[] {
  if (typeof value === "string")
    return (path.at(-1) === "subPath" ? isPattern(value) : value.startsWith("^")) ? [{ text: value, path }] : [];
  return childrenOf(value).flatMap(([step, child]) => patternsIn(child, [...path, step]));
}
