import { HallpassError } from "../../schemas/errors.ts";
import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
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

interface Candidate extends Pick<TargetWorkload, "workload" | "head"> {
  profile: ProfileName;
}

/** What needs an allowlist: each container that `sidecars` names, and each workload that needs one without those. */
export function targetsAmong(candidates: readonly Candidate[], sidecars: readonly string[]): TargetWorkload[] {
  const heads = new Map(sidecars.map((name) => [name, { kind: "Sidecar", name, namespace: undefined }]));
  const targets = candidates.flatMap(({ workload, profile, head }): TargetWorkload[] => {
    const named = entryLists.flatMap((list) =>
      (workload.spec[list] ?? []).filter(({ name }) => heads.has(name)).map((container) => ({ container, list })),
    );
    const own = named.map(({ container, list }) => ({
      ...podWithOnly(container, list, { ...workload, name: container.name, labels: {} }, profile),
      head: heads.get(container.name),
      isSidecar: true,
    }));
    const rest = podWithout(
      workload,
      named.map(({ container }) => container),
    );
    const needs = needsOf(rest, profile);
    return needs.length > 0 ? [...own, { workload: rest, needs, head }] : own;
  });
  const absent = sidecars.find((name) => !targets.some(({ head }) => head === heads.get(name)));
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
