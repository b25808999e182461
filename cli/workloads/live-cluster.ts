import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { isAllowed } from "../../clients/kubernetes/access-review.ts";
import { hasStatus, KubeApi } from "../../clients/kubernetes/api.ts";
import { type LiveObject, resourceOfKind, resources, unfinishedPods } from "../../clients/kubernetes/resources.ts";
import type { InstalledAllowlist } from "../../rules/allowlist/change.ts";
import { readAllowlist } from "../../rules/allowlist/read.ts";
import { isRecord, valueAt, withoutUnset } from "../../rules/documents/values.ts";
import { type MayUse, useOf } from "../../rules/holders/holders.ts";
import { type Family, type FamilyMember, familiesOf } from "../../rules/owners/families.ts";
import type { RevisionHistories } from "../../rules/owners/revisions.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import { warningAt } from "../../rules/text/warnings.ts";
import { isMirrorPod } from "../../rules/workload/mirror-pod.ts";
import { controllerOf, readLiveWorkload } from "../../rules/workload/read.ts";
import { describeWorkload, type Workload } from "../../rules/workload/workload.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { gkeApiVersion, viewAnnotation } from "../../schemas/kubernetes/markers.ts";
import { podKind, type WorkloadKind, workloadKinds } from "../../schemas/kubernetes/workload.ts";
import { note, warn, warnOnce } from "../output/print.ts";
import { customMembers, unreadPodMakers } from "./live-custom-resources.ts";
import { OptionalReader } from "./optional-reader.ts";

interface ClusterAccess {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

const controllerRevisions = { apiVersion: "apps/v1", kind: "ControllerRevision", plural: "controllerrevisions" };

interface LiveWorkloads {
  families: Family[];
  staticPods: Workload[];
  /** A line for each custom kind or resource that could not be read. */
  unread: string[];
  unreadKinds: string[];
}

/** Reads a cluster, and changes nothing in it. */
export class LiveCluster {
  readonly #api: KubeApi;
  readonly #namespace: string | undefined;

  constructor({ kubeconfig, context, namespace }: ClusterAccess) {
    this.#api = new KubeApi({ kubeconfig: kubeconfig ?? usualKubeconfigs(), context });
    this.#namespace = namespace;
  }

  /**
   * Without what admission never refuses: the exempt namespace, static pods, and what has finished.
   * `histories` is given the revisions that are kept for a rollback.
   */
  async workloads(exempt: string, histories?: RevisionHistories): Promise<LiveWorkloads> {
    note(`Reading the context ${printable(this.#api.context)} (${printable(this.#api.server)}).`);
    const members: FamilyMember[] = [];
    const staticPods: Workload[] = [];
    for (const kind of workloadKinds) {
      const scope = {
        resource: resourceOfKind(kind, this.#namespace),
        fieldSelector: kind === podKind ? unfinishedPods : undefined,
      };
      await this.#api.list(scope, (object) => {
        if (object.metadata.namespace === exempt) return;
        if (kind.kind === "ReplicaSet") histories?.addRevision(object);
        if (isOver(kind, object)) return;
        const [uid, workload] = [String(object.metadata.uid), readLiveWorkload(kind, object)];
        histories?.addController(uid, kind, object, workload);
        // Someone's debugging session is no part of the workload.
        workload.spec.ephemeralContainers = undefined;
        if (isMirrorPod(workload)) staticPods.push(workload);
        else members.push({ uid, owner: controllerOf(object), workload });
      });
    }
    if (histories) await this.#readControllerRevisions(histories);
    const reader = this.optionalReader();
    for (const member of await customMembers(reader, this.#namespace))
      if (member.workload.namespace !== exempt) members.push(member);
    const unreadKinds = await unreadPodMakers(reader);
    if (unreadKinds.length > 0)
      warn(
        `these kinds can make pods later, and are not read: ${unreadKinds.join(", ")}. Only the pods that exist now are judged`,
      );
    for (const line of reader.unread) warn(`${line}. Only the pods that exist now are judged`);
    const statics = staticPods.map(describeWorkload);
    if (statics.length > 0)
      note(`Static pods need no allowlist, and are left out: ${truncateList(statics, 10).join(", ")}`);
    if (members.length > 0) return { families: familiesOf(members), staticPods, unread: reader.unread, unreadKinds };
    const where = this.#namespace ? `the namespace ${this.#namespace} of ` : "";
    throw new HallpassError(
      "invalid",
      `No workload was found in ${where}${printable(this.#api.context)}. Check the context and --namespace.`,
    );
  }

  async #readControllerRevisions(histories: RevisionHistories): Promise<void> {
    const resource = { ...controllerRevisions, namespace: this.#namespace };
    await this.#api
      .list({ resource }, (object) => histories.addRevision(object))
      .catch((cause: unknown) => {
        if (!hasStatus(cause, 403)) throw cause;
        throw new HallpassError(
          "unavailable",
          `Cannot tell which rollbacks the change would refuse: ${printable(messageOf(cause), 1000)}. ` +
            "Get the right to list controllerrevisions.apps.",
          { cause },
        );
      });
  }

  /** There are none before Hallpass is installed. */
  async allowlists(): Promise<InstalledAllowlist[]> {
    const [found, unreadable]: [InstalledAllowlist[], string[]] = [[], []];
    const visit = (object: LiveObject) => {
      const read = readAllowlist(withoutUnset({ apiVersion: gkeApiVersion, kind: "WorkloadAllowlist", ...object }));
      if (read.fieldErrors) unreadable.push(printable(object.metadata.name));
      else found.push({ allowlist: read.value, origin: originOf(object) });
    };
    await this.#api.list({ resource: resources.allowlists }, visit).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
    });
    warnOnce(
      unreadable.map((name) => warningAt(name, (it) => `the cluster's allowlist ${it} cannot be read, and is ignored`)),
    );
    return found;
  }

  optionalReader(): OptionalReader {
    return new OptionalReader(this.#api);
  }

  readonly mayUse: MayUse = (user, allowlist) => isAllowed(this.#api, user, useOf(allowlist));

  close(): void {
    this.#api.close();
  }
}

function originOf({ metadata: { annotations = {} } }: LiveObject): InstalledAllowlist["origin"] {
  const [source, path] = [annotations[viewAnnotation.source], annotations[viewAnnotation.path]];
  return source && path ? { source, path } : undefined;
}

export function usualKubeconfigs(): string[] {
  const named = (process.env.KUBECONFIG || join(homedir(), ".kube", "config")).split(delimiter).filter(Boolean);
  const present = named.filter((file) => existsSync(file));
  if (present.length > 0) return present;
  throw new HallpassError(
    "usage",
    `There is no kubeconfig at ${printable(named.join(" or "), 1000)}. Give --kubeconfig FILE.`,
  );
}

/** A finished Job, or a revision that its controller has scaled away. */
function isOver({ kind }: WorkloadKind, object: LiveObject): boolean {
  if (kind === "ReplicaSet") return valueAt(object, ["spec", "replicas"]) === 0 && controllerOf(object) !== undefined;
  const conditions = [valueAt(object, ["status", "conditions"])].flat().filter(isRecord);
  return (
    kind === "Job" &&
    conditions.some(({ type, status }) => (type === "Complete" || type === "Failed") && status === "True")
  );
}
