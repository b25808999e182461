import { readManifest } from "../../rules/documents/read.ts";
import { unique } from "../../rules/text/order.ts";
import { printable } from "../../rules/text/printable.ts";
import { groupOf, isCustomGroup } from "../../rules/workload/api-groups.ts";
import { lostKind, readWorkload, workloadKindOf } from "../../rules/workload/read.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { gkeGroup } from "../../schemas/kubernetes/markers.ts";
import { workloadKinds } from "../../schemas/kubernetes/workload.ts";
import { manifestLimits } from "../../schemas/limits.ts";
import { invalidFile } from "../files/problems.ts";
import { manifestsBelow, readObjectFiles, shownPath } from "../files/read.ts";
import { warn } from "../output/print.ts";
import { type FoundWorkload, foundIn, type Manifest } from "./found.ts";

interface ManifestWorkloads {
  found: FoundWorkload[];
  /** The custom resources that may make other pods. */
  passedOver: string[];
}

/** Finds the workloads in manifests. Other kinds are skipped, but finding none is an error: it must not look like a pass. */
export async function readWorkloads(paths: readonly string[], namespace?: string): Promise<ManifestWorkloads> {
  const manifests: Manifest[] = [];
  const kinds = new Set<string>();
  for await (const { path, bytes } of readObjectFiles(paths, manifestLimits.bytes, manifestsBelow)) {
    const reading = readManifest(bytes);
    if (reading.problem) throw invalidFile(path, [reading.problem]);
    for (const document of reading.documents) {
      const { value } = document;
      const fieldError = workloadKindOf(value) ? undefined : lostKind(value);
      if (fieldError) throw invalidFile(path, [document.locate(fieldError)]);
      if (workloadKindOf(value) || isCustom(value) || value.kind === "PodTemplate") manifests.push({ path, document });
      if (typeof value.kind === "string") kinds.add(value.kind);
    }
  }
  const builtIn = manifests.filter(({ document }) => !isCustom(document.value));
  const custom =
    builtIn.length < manifests.length
      ? new (await import("./custom-resources.ts")).CustomResources(builtIn, namespace)
      : undefined;
  const found = manifests.flatMap((it) =>
    custom && isCustom(it.document.value) ? custom.workloadsIn(it) : builtInWorkloadsIn(it, namespace),
  );
  custom?.passedOver.warn();
  if (found.length === 0) throw noWorkload(paths, kinds);
  warnOfOtherNamespaces(found, namespace);
  return { found, passedOver: custom?.passedOver.podMakers ?? [] };
}

/** An allowlist or a synchronizer beside a workload is no news. */
function isCustom({ apiVersion, kind }: Record<string, unknown>): boolean {
  const group = groupOf(apiVersion);
  return typeof kind === "string" && isCustomGroup(group) && group !== gkeGroup;
}

function builtInWorkloadsIn(manifest: Manifest, namespace?: string): FoundWorkload[] {
  const { path, document } = manifest;
  const kind = workloadKindOf(document.value);
  if (!kind) return [];
  const read = readWorkload(kind, document.value, namespace);
  if (read.fieldErrors) throw invalidFile(path, read.fieldErrors.slice(0, 100).map(document.locate));
  return [foundIn(manifest, read.value, [...kind.template, "spec"])];
}

function noWorkload(paths: readonly string[], skipped: Set<string>): HallpassError {
  const only = skipped.size > 0 ? `, only ${printable([...skipped].join(", "))}` : "";
  const wanted = workloadKinds.map(({ kind }) => kind).join(", ");
  return new HallpassError(
    "invalid",
    `${paths.map(shownPath).join(", ")}: no workload found${only}. Give one of ${wanted}, or a custom resource with a pod template.`,
  );
}

function warnOfOtherNamespaces(found: FoundWorkload[], namespace?: string): void {
  const others = unique(found.flatMap(({ workload }) => workload.namespace ?? [])).filter((name) => name !== namespace);
  if (namespace === undefined || others.length === 0) return;
  warn(`--namespace does not move the workloads that name their own (${printable(others.join(", "))})`);
}
