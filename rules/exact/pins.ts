import { annotation } from "../../schemas/kubernetes/markers.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { collect } from "../collections/lists.ts";
import type { FieldErrors } from "../documents/problems.ts";
import { readDocuments } from "../documents/read.ts";
import { quoted } from "../text/printable.ts";
import { type PathPattern, parsePath, splitPaths } from "./path.ts";
import { normalized, type Pinned } from "./pinned.ts";

/** What makes an allowlist exact. */
export interface Pins {
  /** A pod must equal one of these. There are several while a workload is being upgraded. */
  versions: Pinned[];
  /** The fields in which it may differ. */
  free: PathPattern[];
}

/** Nothing, for an allowlist that is not exact. What cannot be understood is a field error. */
export function readPins(annotations: Record<string, string>, errors: FieldErrors): Pins | undefined {
  const [text, freeText] = [annotations[annotation.exact], annotations[annotation.free]];
  if (text === undefined) {
    if (freeText !== undefined)
      errors.at(annotation.free).refuse(`it does nothing without ${annotation.exact}`, "Remove it.");
    return undefined;
  }

  const reading = readDocuments(Buffer.from(text), uploadLimits);
  const documents = reading.problem ? [] : reading.documents;
  const versions = documents.map(({ value }) => normalized(value));
  const remedy = "It holds the fields of a pod's spec. Write it anew with hallpass generate.";
  if (reading.problem)
    errors.at(annotation.exact).refuse(`${reading.problem.message}, in its line ${reading.problem.line ?? 1}`, remedy);
  else if (versions.length === 0 || !versions.every((it) => Array.isArray(it.containers ?? it.initContainers)))
    errors.at(annotation.exact).refuse("it lists no container", remedy);

  const free = collect(splitPaths(freeText ?? ""), (item) => {
    const path = parsePath(item);
    if (path?.[0] !== undefined) return path;
    const remedy = "Write one on each line, like containers[agent].env[CLUSTER].";
    return errors.at(annotation.free).refuse(`${quoted(item)} is not a field`, remedy);
  });
  return { versions, free };
}
