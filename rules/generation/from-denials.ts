import type { MatchingCriteria, WorkloadAllowlist } from "../../schemas/documents/allowlist.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { PodSpec } from "../../schemas/kubernetes/workload.ts";
import { decide } from "../admission/decide.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { beforeAnyExpiry } from "../allowlist/expiry.ts";
import { matchingOnly } from "../allowlist/patterns.ts";
import { requesterItem } from "../allowlist/requesters.ts";
import { append, collect } from "../collections/lists.ts";
import { needsOf } from "../constraints/profiles.ts";
import { splitPaths } from "../exact/path.ts";
import { isBuiltInController } from "../holders/controllers.ts";
import { AllowlistIndex } from "../matching/allowlist-index.ts";
import { unique } from "../text/order.ts";
import { printable, truncateList } from "../text/printable.ts";
import { redactedMark, secretPattern } from "../text/redaction.ts";
import { type Warning, warningAt } from "../text/warnings.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { requestedAllowlist, type Workload } from "../workload/workload.ts";
import { coverWorkloads } from "./cover.ts";
import { type DeniedWorkload, groupDeniedWorkloads, headOf } from "./denied-workloads.ts";
import { compileGenerated, type TargetWorkload } from "./generate.ts";
import { unknownFieldsOf } from "./unknown-fields.ts";
import { isRedacted, unredacted, type Variation, variationsAmong } from "./variation.ts";

/** Fields whose texts are compared with each other. */
type Field = "command" | "args" | "env" | "volume" | "hostPath" | "reference";

/** These hold a pattern only under `hallpass.io/patterns`. */
const guarded: Field[] = ["command", "volume", "hostPath"];

/** A pod's spec, or an allowlist's criteria, which has its fields in the same places. */
type Spec = PodSpec | MatchingCriteria;

type Variations = Map<Field, Map<string, Variation>>;

/** An allowlist for each workload that was seen, with a pattern wherever its pods differed by an id, or were redacted. */
export function coverDeniedWorkloads(denials: readonly DeniedWorkload[]): {
  allowlists: Allowlist[];
  uncovered: Workload[];
} {
  const taken = new Set(denials.flatMap(({ workload }) => requestedAllowlist(workload) ?? []));
  const allowlists = groupDeniedWorkloads(denials).flatMap((group) => {
    const variations = variationsIn(group);
    const targets = targetsFor(group, variations);
    return targets.slice(0, 1).flatMap(({ workload }) =>
      coverWorkloads(targets, [], {}, taken).map(({ name, document }) => {
        taken.add(name);
        return compileGenerated(workload, withTermsOf(group, withPatterns(document, variations)));
      }),
    );
  });
  const policy = { allowlists: new AllowlistIndex(allowlists) };
  const uncovered = denials.filter(
    ({ workload, profile }) => !decide(withStandIns(workload), { ...policy, profile }, beforeAnyExpiry).allowed,
  );
  return { allowlists, uncovered: uncovered.map(({ workload }) => workload) };
}

/** What a person must look at in an allowlist that was made from events. */
export function deniedWorkloadWarnings({ name, document, terms }: Allowlist): Warning[] {
  const free = splitPaths(document.metadata.annotations?.[annotation.free] ?? "");
  const texts: string[] = [];
  JSON.stringify(document.matchingCriteria, (_, value) => {
    if (typeof value === "string") texts.push(value);
    return value;
  });
  return [
    ...(terms.exact
      ? []
      : [`is not exact, since its events do not describe the whole pod. Run generate on its manifest`]),
    ...(free.length > 0
      ? [`leaves free what events do not show, or what varied: ${printable(truncateList(free, 20).join(", "), 4000)}`]
      : []),
    ...(terms.requesters
      ? [`is held by ${printable(terms.requesters.items.join(", "), 1000)}, which sent its pods`]
      : []),
    ...(texts.some((text) => text.includes(secretPattern))
      ? [`admits ${secretPattern} where text was redacted. Check that this fits the text, and narrow it`]
      : []),
    ...(texts.some(isRedacted) ? [`has ${redactedMark} where no pattern can stand. Put the text back`] : []),
  ].map((warning) => warningAt(name, (it) => `${it} ${warning}`));
}

/** In a host path, even a token's characters would admit other folders of the host. */
function hidesSecret(field: Field): boolean {
  return field !== "hostPath";
}

/** The mark itself does not fit the pattern that replaces it. */
function withStandIns(workload: Workload): Workload {
  const standIn = (field: Field, text: string) => (hidesSecret(field) ? text.replaceAll(redactedMark, "x") : text);
  return { ...workload, spec: changeTexts(workload.spec, standIn) };
}

function variationsIn(group: DeniedWorkload[]): Variations {
  const texts = new Map<Field, Set<string>[]>();
  for (const { workload } of group) {
    const own = new Map<Field, Set<string>>();
    changeTexts(workload.spec, (field, text) => {
      own.set(field, (own.get(field) ?? new Set<string>()).add(text));
      return text;
    });
    for (const [field, found] of own) append(texts, field, found);
  }
  return new Map([...texts].map(([field, pods]) => [field, variationsAmong(pods)]));
}

/** Each variation is given its one example, so that a thousand Jobs make one target. */
function targetsFor(group: DeniedWorkload[], variations: Variations): TargetWorkload[] {
  const head = headOf(group);
  const unknown = unknownFieldsOf(group.map(({ workload }) => workload));
  const targets = new Map<string, TargetWorkload>();
  for (const { workload: seen, profile } of group) {
    const workload = {
      ...seen,
      spec: changeTexts(seen.spec, (field, text) => variations.get(field)?.get(text)?.example ?? text),
    };
    const key = JSON.stringify([workload.spec, workload.annotations, profile]);
    if (!targets.has(key)) targets.set(key, { workload, head, unknown, needs: needsOf(workload, profile) });
  }
  return [...targets.values()];
}

/** An operator sends its pods as a service account. A person who sent one is no holder for that reason. */
function withTermsOf(group: DeniedWorkload[], document: WorkloadAllowlist): WorkloadAllowlist {
  const operators = sendersOf(group).filter((user) => user.startsWith("system:serviceaccount:"));
  const { [annotation.free]: free, [annotation.exact]: exact, ...others } = document.metadata.annotations ?? {};
  const annotations = {
    ...others,
    ...(operators.length > 0 && { [annotation.requesters]: operators.map(requesterItem).join(",") }),
    ...(group.every((it) => it.exact) && {
      ...(free && { [annotation.free]: free }),
      ...(exact && { [annotation.exact]: exact }),
    }),
  };
  return { ...document, metadata: { ...document.metadata, annotations } };
}

export function sendersOf(denials: readonly DeniedWorkload[]): string[] {
  return unique(collect(denials, ({ user }) => (user && !isBuiltInController(user) ? user : undefined)));
}

function withPatterns(document: WorkloadAllowlist, variations: Variations): WorkloadAllowlist {
  let isGuarded = false;
  const patternFor = (field: Field, text: string) => {
    const literal = guarded.includes(field) ? matchingOnly(text) : text;
    const seen = variations.get(field)?.get(text)?.pattern ?? literal;
    const listed = hidesSecret(field) ? unredacted(seen) : seen;
    isGuarded ||= guarded.includes(field) && listed !== text;
    return listed;
  };
  const matchingCriteria = changeTexts(document.matchingCriteria, patternFor);
  const annotations = { ...document.metadata.annotations, ...(isGuarded ? { [annotation.patterns]: "true" } : {}) };
  return { ...document, metadata: { ...document.metadata, annotations }, matchingCriteria };
}

/** A copy, with each text changed that an allowlist could give a pattern for. */
function changeTexts<T extends Spec>(original: T, change: (field: Field, text: string) => string): T {
  const spec = structuredClone(original);
  const rename = (field: Field, items: ({ name?: string } | undefined)[] = []) => {
    for (const item of items) if (item?.name) item.name = change(field, item.name);
  };
  for (const container of [...(spec.initContainers ?? []), ...(spec.containers ?? [])]) {
    container.command &&= container.command.map((word) => change("command", word));
    container.args &&= container.args.map((word) => change("args", word));
    for (const { commandOf } of execHandlers) {
      const words = commandOf(container) ?? [];
      for (const [at, word] of words.entries()) words[at] = change("command", word);
    }
    rename("env", container.env);
    rename("volume", [...(container.volumeMounts ?? []), ...(container.volumeDevices ?? [])]);
    rename(
      "reference",
      container.envFrom?.flatMap(({ configMapRef, secretRef }) => [configMapRef, secretRef]),
    );
  }
  rename("volume", spec.volumes);
  for (const { hostPath, configMap } of spec.volumes ?? []) {
    if (hostPath) hostPath.path = change("hostPath", hostPath.path);
    rename("reference", [configMap]);
  }
  return spec;
}
