import { annotation } from "../../schemas/kubernetes/markers.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import type { FieldError } from "../../schemas/problem.ts";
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
export function readPins(annotations: Record<string, string>, fieldErrors: FieldError[]): Pins | undefined {
  const [text, freeText] = [annotations[annotation.exact], annotations[annotation.free]];
  const refuse = (key: string, message: string, remedy: string) => {
    fieldErrors.push({ path: ["metadata", "annotations", key], message, remedy });
    return [];
  };
  if (text === undefined) {
    if (freeText !== undefined) refuse(annotation.free, `it does nothing without ${annotation.exact}`, "Remove it.");
    return undefined;
  }

  const reading = readDocuments(Buffer.from(text), uploadLimits);
  const documents = reading.problem ? [] : reading.documents;
  const versions = documents.map(({ value }) => normalized(value));
  const remedy = "It holds the fields of a pod's spec. Write it anew with hallpass generate.";
  if (reading.problem)
    refuse(annotation.exact, `${reading.problem.message}, in its line ${reading.problem.line ?? 1}`, remedy);
  else if (versions.length === 0 || !versions.every((it) => Array.isArray(it.containers ?? it.initContainers)))
    refuse(annotation.exact, "it lists no container", remedy);

  const free = splitPaths(freeText ?? "").flatMap((item) => {
    const path = parsePath(item);
    if (path && path[0] !== undefined) return [path];
    return refuse(
      annotation.free,
      `${quoted(item)} is not a field`,
      "Write one on each line, like containers[agent].env[CLUSTER].",
    );
  });
  return { versions, free };
}
