import * as z from "zod";
import type { WorkloadKind } from "../../schemas/kubernetes/workload.ts";
import { valueAt } from "../documents/values.ts";
import { controllerOf, readLiveWorkload } from "../workload/read.ts";
import type { Workload } from "../workload/workload.ts";
import { fingerprintOf } from "./families.ts";

/** A controller as `kubectl rollout undo --to-revision=NUMBER` would leave it. */
interface Revision {
  number: number;
  workload: Workload;
}

const kindsWithHistory = ["Deployment", "DaemonSet", "StatefulSet"];

const replicaSet = z
  .object({
    metadata: z.object({ annotations: z.object({ "deployment.kubernetes.io/revision": z.string().regex(/^\d+$/) }) }),
    spec: z.object({ template: z.looseObject({}) }),
  })
  .transform(({ metadata, spec }) => ({
    number: Number(metadata.annotations["deployment.kubernetes.io/revision"]),
    template: spec.template,
  }));

const controllerRevision = z
  .object({ revision: z.int(), data: z.object({ spec: z.object({ template: z.looseObject({}) }) }) })
  .transform(({ revision, data }) => ({ number: revision, template: data.spec.template }));

const keptTemplate = z.union([replicaSet, controllerRevision]);

interface History {
  current: Workload;
  withTemplate(template: object): Workload;
  revisions: Revision[];
}

/** What controllers keep for a rollback. A controller must be added before its revisions. */
export class RevisionHistories {
  readonly #byUid = new Map<string, History>();

  addController(uid: string, kind: WorkloadKind, object: unknown, current: Workload): void {
    if (!kindsWithHistory.includes(kind.kind)) return;
    const metadata = { name: current.name, namespace: current.namespace };
    // A revision holds only the template, and a StatefulSet's claims give its pods volumes too.
    const volumeClaimTemplates = valueAt(object, ["spec", "volumeClaimTemplates"]);
    const withTemplate = (template: object) =>
      readLiveWorkload(kind, { metadata, spec: { volumeClaimTemplates, template } });
    this.#byUid.set(uid, { current, withTemplate, revisions: [] });
  }

  /** Takes a ReplicaSet or a ControllerRevision. Operators keep their own, in shapes that only they know. */
  addRevision(object: unknown): void {
    const history = this.#byUid.get(controllerOf(object)?.uid ?? "");
    const kept = history && keptTemplate.safeParse(object).data;
    if (kept) history.revisions.push({ number: kept.number, workload: history.withTemplate(kept.template) });
  }

  /** Oldest first, without the one that is in use. */
  of(uid: string): Revision[] {
    const history = this.#byUid.get(uid);
    if (!history) return [];
    const revisions = history.revisions.toSorted((a, b) => a.number - b.number);
    const newest = revisions.at(-1);
    // A paused Deployment can have a template that is newer than all its revisions.
    return newest && fingerprintOf(newest.workload) === fingerprintOf(history.current)
      ? revisions.slice(0, -1)
      : revisions;
  }
}
