import type { WorkloadAllowlist } from "../../schemas/documents/allowlist.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { formatPath, isPositional, isWithin, type Path, patternOf } from "../exact/path.ts";
import { pinnedFieldsOf } from "../exact/pinned.ts";
import { flagOf, placeholderFor, placesIn } from "../exact/rewrite.ts";
import type { Comparison } from "../matching/container.ts";
import { matchesPins } from "../matching/exact.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { describeWorkload, redactorOf, type Workload } from "../workload/workload.ts";
import { type GenerateOptions, type TargetWorkload, unpinnedIn } from "./generate.ts";
import { pin, versionFor } from "./pinning.ts";

/** The fields of a new version that the allowlist leaves free already. At a position, only the same flag counts. */
export function inheritedFreeFields({ pins }: Allowlist, { workload, unknown = [] }: TargetWorkload): Path[] {
  if (!pins?.free.length) return [];
  const placeholders = new Set(
    pins.versions.flatMap(placesIn).map(({ path, value }) => `${formatPath(path)} ${value}`),
  );
  return placesIn(pinnedFieldsOf(workload)).flatMap(({ path, value }) => {
    const names = patternOf(path);
    if (
      !isWithin(names, pins.free) ||
      isWithin(names.slice(0, -1), pins.free) ||
      isWithin(names, unknown.map(patternOf))
    )
      return [];
    const isSameFlag =
      typeof value === "string" && flagOf(value) && placeholders.has(`${formatPath(path)} ${placeholderFor(value)}`);
    return !isPositional(path) || isSameFlag ? [path] : [];
  });
}

/** An exact allowlist gains a whole version, so that no pod can take some fields from the old and some from the new. */
export function widenPins(
  document: WorkloadAllowlist,
  comparison: Comparison,
  target: TargetWorkload,
  options: GenerateOptions,
): void {
  const { workload, allowlist } = comparison;
  const asked = unpinnedIn(target);
  if (!allowlist.pins || (!target.free?.length && matchesPins(comparison))) return;
  const free = [...inheritedFreeFields(allowlist, target), ...asked].map(patternOf);
  pin(
    document,
    [...allowlist.pins.versions, versionFor(workload, { ...options, free, isSidecar: target.isSidecar })],
    asked,
  );
}

/** An allowlist that is not exact has nowhere to put a hash, so it would have to print a credential or admit any. */
export function refuseNewCredentials(before: Allowlist, after: Allowlist, workload: Workload): void {
  const known = new Set(credentialsListedIn(before, workload));
  if (before.pins || credentialsListedIn(after, workload).every((text) => known.has(text))) return;
  throw new HallpassError(
    "invalid",
    `${describeWorkload(workload)} has what looks like a credential, and allowlist ${before.name} is not exact, so it cannot pin ` +
      "that by a hash. Move the credential to a Secret, or generate the allowlist anew without --update.",
  );
}

function credentialsListedIn({ initContainers, containers }: Allowlist, workload: Workload): string[] {
  const redactor = redactorOf(workload);
  return [...initContainers, ...containers].flatMap(({ entry }) => [
    ...[entry.command, entry.args, ...execHandlers.map(({ commandOf }) => commandOf(entry))].flatMap((words = []) =>
      redactor.arguments(words).flatMap((shown, at) => (shown === words[at] ? [] : (words[at] ?? []))),
    ),
    ...(entry.env ?? []).flatMap(({ name, value = "" }) => (redactor.text(value, name) === value ? [] : value)),
  ]);
}
