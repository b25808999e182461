import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { hasStatus, KubeApi } from "../../clients/kubernetes/api.ts";
import type { LiveObject } from "../../clients/kubernetes/resources.ts";
import { resourceOfKind, resources, unfinishedPods } from "../../clients/kubernetes/resources.ts";
import { isMirrorPod } from "../../rules/admission/mirror.ts";
import type { Allowlist } from "../../rules/allowlist/compiled.ts";
import { readAllowlist } from "../../rules/allowlist/read.ts";
import { isRecord, valueAt, withoutUnset } from "../../rules/documents/values.ts";
import { abridged, printable } from "../../rules/text/printable.ts";
import type { Family, Member } from "../../rules/workload/families.ts";
import { familiesOf } from "../../rules/workload/families.ts";
import { controllerOf, readLiveWorkload } from "../../rules/workload/read.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { gkeApiVersion } from "../../schemas/markers.ts";
import type { WorkloadKind } from "../../schemas/workload.ts";
import { podKind, workloadKinds } from "../../schemas/workload.ts";
import { note, warn } from "./output.ts";

export interface ClusterAccess {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

/** Reads a cluster, and changes nothing in it. */
export class LiveCluster {
  readonly #api: KubeApi;
  readonly #namespace: string | undefined;

  constructor({ kubeconfig, context, namespace }: ClusterAccess) {
    this.#api = new KubeApi({ kubeconfig: kubeconfig ?? usualKubeconfigs(), context });
    this.#namespace = namespace;
    note(`Reading the context ${printable(this.#api.context)} (${printable(this.#api.server)}).`);
  }

  /** Without what admission never refuses: the exempt namespace, static pods, and what has finished. */
  async families(exempt: string): Promise<Family[]> {
    const members: Member[] = [];
    const statics: string[] = [];
    for (const kind of workloadKinds) {
      const scope = {
        resource: resourceOfKind(kind, this.#namespace),
        fieldSelector: kind === podKind ? unfinishedPods : undefined,
      };
      await this.#api.list(scope, (object) => {
        if (object.metadata.namespace === exempt || isOver(kind, object)) return;
        const workload = readLiveWorkload(kind, object);
        // Someone's debugging session is no part of the workload.
        workload.spec.ephemeralContainers = undefined;
        if (isMirrorPod(workload)) statics.push(describeWorkload(workload));
        else members.push({ uid: String(object.metadata.uid), owner: controllerOf(object), workload });
      });
    }
    if (statics.length > 0)
      note(`Static pods need no allowlist, and are left out: ${abridged(statics, 10).join(", ")}`);
    if (members.length > 0) return familiesOf(members);
    const where = this.#namespace ? `the namespace ${this.#namespace} of ` : "";
    throw new HallpassError(
      "invalid",
      `No workload was found in ${where}${printable(this.#api.context)}. Check the context and --namespace.`,
    );
  }

  /** There are none before Hallpass is installed. */
  async allowlists(): Promise<Allowlist[]> {
    const found: Allowlist[] = [];
    const visit = (object: LiveObject) => {
      const read = readAllowlist(withoutUnset({ apiVersion: gkeApiVersion, kind: "WorkloadAllowlist", ...object }));
      if (read.flaws) warn(`the cluster's allowlist ${printable(object.metadata.name)} cannot be read, and is ignored`);
      else found.push(read.value);
    };
    await this.#api.list({ resource: resources.allowlists }, visit).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
    });
    return found;
  }

  close(): void {
    this.#api.close();
  }
}

function usualKubeconfigs(): string[] {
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
