import { HallpassError } from "../../schemas/errors.ts";
import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import { type Allowlist, entryLists } from "../allowlist/compiled.ts";
import { needsOf } from "../constraints/profiles.ts";
import { formatPath, parsePath } from "../exact/path.ts";
import { pinnedFieldsOf } from "../exact/pinned.ts";
import { placesIn } from "../exact/rewrite.ts";
import { AllowlistIndex } from "../matching/allowlist-index.ts";
import { podWithOnly, podWithout } from "../matching/sidecars.ts";
import { nearest } from "../text/nearest.ts";
import { printable, quoted } from "../text/printable.ts";
import type { TargetWorkload } from "./generate.ts";
import { ownSidecarsIn } from "./own-sidecars.ts";
import { fieldsNamed } from "./pinning.ts";

interface Candidate extends Pick<TargetWorkload, "workload" | "head"> {
  profile: ProfileName;
}

/**
 * What needs an allowlist: each container that `names` has or that one of the `existing` sidecar allowlists is for, and
 * each workload that needs one without those.
 */
export function targetsAmong(
  candidates: readonly Candidate[],
  names: readonly string[],
  existing: readonly Allowlist[] = [],
): TargetWorkload[] {
  const [heads, index] = [new Map<string, TargetWorkload["head"]>(), new AllowlistIndex(existing)];
  const targets = candidates.flatMap(({ workload, profile, head }): TargetWorkload[] => {
    const sidecars = ownSidecarsIn(workload, profile, index);
    // A SidecarSet's containers are all added to others' pods.
    const isInjected = Boolean(workload.custom?.isSidecar) && needsOf(workload, profile).length > 0;
    const named = entryLists.flatMap((list) =>
      (workload.spec[list] ?? [])
        .filter((it) => isInjected || names.includes(it.name) || sidecars.includes(it))
        .map((container) => ({ container, list })),
    );
    const own = named.map(({ container, list }) => {
      const { name } = container;
      if (!heads.has(name)) heads.set(name, { kind: "Sidecar", name, namespace: undefined });
      return {
        ...podWithOnly(container, list, { ...workload, name, labels: {} }, profile),
        head: heads.get(name),
        isSidecar: true,
        isUnasked: !isInjected && !names.includes(name),
      };
    });
    const rest = podWithout(
      workload,
      named.map(({ container }) => container),
    );
    const needs = needsOf(rest, profile);
    return needs.length > 0 && !isInjected ? [...own, { workload: rest, needs, head }] : own;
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
  // A sidecar's allowlist has no holders, so a `*` that was meant for the workload must not loosen it.
  const meantFor = ({ isUnasked, workload }: TargetWorkload) => [
    ...patterns.filter((it) => !isUnasked || it[1] !== undefined),
    ...(workload.custom?.varying ?? []),
  ];
  return targets.map((it) => ({ ...it, free: meantFor(it).flatMap((pattern) => fieldsNamed(pattern, it.workload)) }));
}

function unknownField(text: string, targets: readonly TargetWorkload[]): HallpassError {
  const known = targets.flatMap((it) => placesIn(pinnedFieldsOf(it.workload)).map(({ path }) => formatPath(path)));
  const meant = nearest(text, known, Math.max(3, text.length / 3));
  const remedy = meant
    ? `Did you mean ${printable(meant, 400)}?`
    : "Write it as a denial does, such as containers[agent].env[CLUSTER]. It may be free already.";
  return new HallpassError("usage", `--free: no workload pins a field ${quoted(text)}. ${remedy}`);
}
