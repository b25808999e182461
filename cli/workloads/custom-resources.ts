import { needsOf } from "../../rules/constraints/profiles.ts";
import type { Document } from "../../rules/documents/read.ts";
import { isRecord, textAt, valueAt } from "../../rules/documents/values.ts";
import { unique } from "../../rules/text/order.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import { groupOf } from "../../rules/workload/api-groups.ts";
import { readCustomResource, workloadRefOf } from "../../rules/workload/custom/read.ts";
import type { Workload } from "../../rules/workload/workload.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import { invalidFile } from "../files/problems.ts";
import { note, warn } from "../output/print.ts";
import { type FoundWorkload, foundIn, type Manifest } from "./found.ts";

/** Reads the custom resources in manifests, and keeps count of those that it passes over. */
export class CustomResources {
  readonly #namespace: string | undefined;
  readonly #byName = new Map<string, Manifest>();
  readonly #passedOver = new Map<string, number>();

  /** `referable` are the objects that a Rollout may take its template from. */
  constructor(referable: readonly Manifest[], namespace: string | undefined) {
    this.#namespace = namespace;
    for (const it of referable) {
      const { value } = it.document;
      this.#byName.set(this.#keyOf(it.document, String(value.kind), textAt(value, ["metadata", "name"])), it);
    }
  }

  workloadsIn(manifest: Manifest): FoundWorkload[] {
    const { document } = manifest;
    const reference = workloadRefOf(document.value);
    const lender = reference && this.#byName.get(this.#keyOf(document, reference.kind, reference.name));
    const source = lender ?? manifest;
    // A PodTemplate has its template at the top, and the others where a Rollout does.
    const lent = lender && (lender.document.value.spec ?? lender.document.value);
    const spec = reference ? { template: valueAt(lent, ["template"]) } : document.value.spec;
    const inSource = <Step>(path: readonly Step[]) => (isRecord(source.document.value.spec) ? path : path.slice(1));

    const read = readCustomResource({ ...document.value, spec }, this.#namespace);
    if (read.fieldErrors) {
      const errors = read.fieldErrors.slice(0, 100).map((it) => (lender ? { ...it, path: inSource(it.path) } : it));
      throw invalidFile(source.path, errors.map(source.document.locate));
    }
    if (read.value.isPassedOver) {
      const kind = `${document.value.kind}.${groupOf(document.value.apiVersion)}`;
      this.#passedOver.set(kind, (this.#passedOver.get(kind) ?? 0) + 1);
    }
    return read.value.templates.map(({ workload, specPath }) =>
      foundIn(source, workload, lender ? inSource(specPath) : specPath),
    );
  }

  warnOfPassedOver(): void {
    if (this.#passedOver.size === 0) return;
    const kinds = [...this.#passedOver].map(([kind, count]) => `${printable(kind)} (${count})`);
    warn(
      `passed over, for want of a whole pod template: ${truncateList(kinds, 100).join(", ")}. ` +
        "If they make pods, check those with --cluster",
    );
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
