import { HallpassError } from "../../schemas/errors.ts";
import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import { entryLists } from "../allowlist/compiled.ts";
import { needsOf } from "../constraints/profiles.ts";
import { formatPath, parsePath } from "../exact/path.ts";
import { pinnedFieldsOf } from "../exact/pinned.ts";
import { placesIn } from "../exact/rewrite.ts";
import { podWithOnly, podWithout } from "../matching/sidecars.ts";
import { nearest } from "../text/nearest.ts";
import { printable, quoted } from "../text/printable.ts";
import type { TargetWorkload } from "./generate.ts";
import { fieldsNamed } from "./pinning.ts";

export interface Candidate extends Pick<TargetWorkload, "workload" | "head"> {
  profile: ProfileName;
  /** Its containers that are known to be sidecars, whatever their names. */
  sidecars?: readonly Container[];
}

/** What needs an allowlist: each sidecar, by `names` or as known, and each workload that needs one without those. */
export function targetsAmong(candidates: readonly Candidate[], names: readonly string[]): TargetWorkload[] {
  const heads = new Map<string, TargetWorkload["head"]>();
  const targets = candidates.flatMap(({ workload, profile, head, sidecars = [] }): TargetWorkload[] => {
    const named = entryLists.flatMap((list) =>
      (workload.spec[list] ?? [])
        .filter((it) => names.includes(it.name) || sidecars.includes(it))
        .map((container) => ({ container, list })),
    );
    const own = named.map(({ container, list }) => {
      const { name } = container;
      if (!heads.has(name)) heads.set(name, { kind: "Sidecar", name, namespace: undefined });
      return {
        ...podWithOnly(container, list, { ...workload, name, labels: {} }, profile),
        head: heads.get(name),
        isSidecar: true,
      };
    });
    const rest = podWithout(
      workload,
      named.map(({ container }) => container),
    );
    const needs = needsOf(rest, profile);
    return needs.length > 0 ? [...own, { workload: rest, needs, head }] : own;
  });
  const absent = names.find((name) => !heads.has(name));
  if (absent === undefined) return targets;
  throw new HallpassError(
    "usage",
    `--sidecar: no container is named ${quoted(absent)}, or a sidecar allowlist covers it already. Give a pod as it is after the injection.`,
  );
}

/** Gives each target those of the fields that it has. A field that none has is a slip, and must not pass unseen. */
export function withFreeFields(
  targets: readonly TargetWorkload[],
  fields: readonly string[],
  isAnyTag: boolean,
): TargetWorkload[] {
  const patterns = fields.map((text) => {
    const pattern = parsePath(text);
    if (pattern && pattern.length < 3 && entryLists.some((list) => list === pattern[0]))
      throw new HallpassError(
        "usage",
        `--free: ${quoted(text)} is a whole container. Name those of its fields that vary.`,
      );
    if (pattern?.[0] !== undefined && targets.some(({ workload }) => fieldsNamed(pattern, workload).length > 0))
      return pattern;
    throw unknownField(text, targets);
  });
  if (isAnyTag) patterns.push(...entryLists.map((list) => [list, undefined, "image"]));
  return targets.map((it) => ({ ...it, free: patterns.flatMap((pattern) => fieldsNamed(pattern, it.workload)) }));
}

function unknownField(text: string, targets: readonly TargetWorkload[]): HallpassError {
  const known = targets.flatMap((it) => placesIn(pinnedFieldsOf(it.workload)).map(({ path }) => formatPath(path)));
  const meant = nearest(text, known, Math.max(3, text.length / 3));
  const remedy = meant
    ? `Did you mean ${printable(meant, 400)}?`
    : "Write it as a denial does, such as containers[agent].env[CLUSTER]. It may be free already.";
  return new HallpassError("usage", `--free: no workload pins a field ${quoted(text)}. ${remedy}`);
}
