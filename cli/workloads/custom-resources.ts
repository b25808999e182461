import { needsOf } from "../../rules/constraints/profiles.ts";
import type { Document } from "../../rules/documents/read.ts";
import { isRecord, textAt, valueAt } from "../../rules/documents/values.ts";
import { unique } from "../../rules/text/order.ts";
import { printable } from "../../rules/text/printable.ts";
import { type CustomReading, readCustomResource } from "../../rules/workload/custom/read.ts";
import { onlyRefers, workloadRefOf } from "../../rules/workload/custom/workload-ref.ts";
import type { Workload } from "../../rules/workload/workload.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import { invalidFile } from "../files/problems.ts";
import { note } from "../output/print.ts";
import { type FoundWorkload, foundIn, type Manifest } from "./found.ts";
import { PassedOver } from "./passed-over.ts";

type Reading = CustomReading & { found: FoundWorkload[] };

/** Reads the custom resources in manifests, and keeps count of those that it passes over. */
export class CustomResources {
  readonly #namespace: string | undefined;
  readonly #byName = new Map<string, Manifest>();
  readonly passedOver = new PassedOver();

  /** `referable` are the objects that a Rollout may take its template from. */
  constructor(referable: readonly Manifest[], namespace: string | undefined) {
    this.#namespace = namespace;
    for (const it of referable) {
      const { value } = it.document;
      this.#byName.set(this.#keyOf(it.document, String(value.kind), textAt(value, ["metadata", "name"])), it);
    }
  }

  workloadsIn(manifest: Manifest): FoundWorkload[] {
    const { value } = manifest.document;
    const reference = workloadRefOf(value);
    const readings = [
      ...(onlyRefers(value) ? [] : [this.#read(value, manifest)]),
      ...(reference ? [this.#readReferred(manifest, reference)] : []),
    ];
    this.passedOver.add(value, readings);
    return readings.flatMap(({ found }) => found);
  }

  #readReferred(manifest: Manifest, { kind, name }: { kind: string; name: string }): Reading {
    const lender = this.#byName.get(this.#keyOf(manifest.document, kind, name));
    // A PodTemplate has its template at the top, and the others where a Rollout does.
    const lent = lender?.document.value;
    const hasSpec = isRecord(lent?.spec);
    const spec = { template: valueAt(lent, hasSpec ? ["spec", "template"] : ["template"]) };
    return this.#read({ ...manifest.document.value, spec }, lender ?? manifest, hasSpec ? 0 : 1);
  }

  /** `source` has the resource's templates, at paths that lack the first `skipped` steps. */
  #read(resource: Record<string, unknown>, source: Manifest, skipped = 0): Reading {
    const read = readCustomResource(resource, this.#namespace);
    if (read.fieldErrors) {
      const errors = read.fieldErrors.slice(0, 100).map((it) => ({ ...it, path: it.path.slice(skipped) }));
      throw invalidFile(source.path, errors.map(source.document.locate));
    }
    const { templates } = read.value;
    return { ...read.value, found: templates.map((it) => foundIn(source, it.workload, it.specPath.slice(skipped))) };
  }

  #keyOf({ value }: Document, kind: string, name = ""): string {
    return JSON.stringify([textAt(value, ["metadata", "namespace"]) ?? this.#namespace ?? "default", kind, name]);
  }
}

/** Says what a verdict on a template cannot: who must hold its allowlist, and that the pod may differ. */
export function noteOperators(inputs: readonly { workload: Workload; profile: ProfileName }[]): void {
  const notes = inputs.flatMap(({ workload, profile }) => {
    const { custom } = workload;
    const kind = printable(workload.kind);
    const usually = custom?.operator ? ` In a default installation it is ${custom.operator}.` : "";
    const needsHolder = custom && !custom.isSidecar && needsOf(workload, profile).length > 0;
    return [
      custom?.mayDiffer &&
        `${kind}: its operator may add to the template. Once it runs, use --cluster to see the real pods.`,
      needsHolder &&
        `${kind}: its operator must hold the allowlist, so name its service account in ${annotation.requesters}.${usually} ` +
          "Whoever can write that kind in the namespace can then start this pod.",
    ];
  });
  for (const text of unique(notes)) if (text) note(text);
}
