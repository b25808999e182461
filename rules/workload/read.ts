import * as z from "zod";
import { HallpassError } from "../../schemas/errors.ts";
import {
  type Owner,
  ownerReferences,
  podKind,
  podTemplate,
  type WorkloadKind,
  workloadKinds,
  workloadShell,
} from "../../schemas/kubernetes/workload.ts";
import type { FieldError } from "../../schemas/problem.ts";
import { formatField } from "../documents/problems.ts";
import { type Validation, validate } from "../documents/validate.ts";
import { itemsAt, textAt, valueAt, withoutUnset } from "../documents/values.ts";
import { nearest } from "../text/nearest.ts";
import { quoted } from "../text/printable.ts";
import { groupOf } from "./api-groups.ts";
import { asControllerMakesIt, withoutOwnNames } from "./controller-fields.ts";
import { removeTokenVolume } from "./token-volume.ts";
import type { Workload } from "./workload.ts";

/** Finds the kind of a workload. Another API group's Job or StatefulSet is not one: we see its Pods instead. */
export function workloadKindOf({
  apiVersion,
  kind,
}: {
  apiVersion?: unknown;
  kind?: unknown;
}): WorkloadKind | undefined {
  return groupOf(apiVersion).includes(".") ? undefined : workloadKinds.find((known) => known.kind === kind);
}

/** A workload whose kind is missing or misspelt would be skipped as another kind, and pass unseen beside the rest. */
export function lostKind({ apiVersion, kind, spec }: Record<string, unknown>): FieldError | undefined {
  const path = ["kind"];
  if (typeof apiVersion !== "string" || apiVersion.includes(".") || spec === undefined) return undefined;
  if (typeof kind !== "string") return { path, message: "missing", remedy: "Add it." };
  const meant = nearest(
    kind.normalize("NFKC").trim(),
    workloadKinds.map((known) => known.kind),
    kind.length > 5 ? 2 : 1,
  );
  return meant ? { path, message: `unknown kind ${quoted(kind)}`, remedy: `Did you mean ${meant}?` } : undefined;
}

/** `namespace` is used where the object names none. */
export function readWorkload(
  kind: WorkloadKind,
  object: unknown,
  namespace?: string,
  schemas = { workloadShell, podTemplate },
): Validation<Workload> {
  const shell = validate(schemas.workloadShell, object);
  if (shell.fieldErrors) return shell;
  const template = validate(schemas.podTemplate, valueAt(object, kind.template), kind.template);
  if (template.fieldErrors) return template;

  const { metadata } = shell.value;
  const claims = shell.value.spec.volumeClaimTemplates?.map((claim) => claim.metadata.name) ?? [];
  const given = template.value.spec;
  removeTokenVolume(given);
  const spec =
    kind !== podKind
      ? asControllerMakesIt(given, kind, object, claims)
      : given.hostname
        ? withoutOwnNames(given, object, controllerOf(object))
        : given;

  return {
    value: {
      kind: kind.kind,
      name: metadata?.name || metadata?.generateName || "",
      namespace: metadata?.namespace || namespace,
      labels: template.value.metadata?.labels ?? {},
      annotations: template.value.metadata?.annotations ?? {},
      spec,
    },
  };
}

/** Compiling takes longer than reading a manifest does, so it is done only for live objects. */
let compiled: Parameters<typeof readWorkload>[3];

/** Reads an object that the API server has sent. */
export function readLiveWorkload(kind: WorkloadKind, object: unknown): Workload {
  compiled ??= { workloadShell: z.compile(workloadShell), podTemplate: z.compile(podTemplate) };
  // It writes no null where we read, so the copy without them is rarely needed.
  const first = readWorkload(kind, object, undefined, compiled);
  const read = first.fieldErrors ? readWorkload(kind, withoutUnset(object)) : first;
  if (!read.fieldErrors) return withOwner(read.value, object);
  const [fieldError] = read.fieldErrors;
  throw new HallpassError("invalid", `${formatField(fieldError?.path ?? []) || "object"}: ${fieldError?.message}`);
}

/** Every review comes this way, so it takes no schema. */
function withOwner(workload: Workload, object: unknown): Workload {
  const owner = itemsAt(object, ["metadata", "ownerReferences"]).find((it) => valueAt(it, ["controller"]) === true);
  if (owner) workload.owner = { kind: kindOfOwner(owner), name: textAt(owner, ["name"]) ?? "" };
  return workload;
}

/** An operator's kind may have the name of one of Kubernetes' own. It is then told apart as kubectl would: `Job.batch.volcano.sh`. */
function kindOfOwner(owner: unknown): string {
  const [kind, apiVersion] = [textAt(owner, ["kind"]) ?? "", textAt(owner, ["apiVersion"]) ?? ""];
  const isNamesake = apiVersion.includes(".") && workloadKinds.some((it) => it.kind === kind);
  return isNamesake ? `${kind}.${apiVersion.split("/")[0]}` : kind;
}

export function controllerOf(object: unknown): Owner | undefined {
  return ownerReferences
    .safeParse(valueAt(object, ["metadata", "ownerReferences"]) ?? [])
    .data?.find(({ controller }) => controller);
}
