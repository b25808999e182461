import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:https";
import { json } from "node:stream/consumers";
import { readSecret } from "../../../agents/cluster/state/secrets.ts";
import type { FleetReader } from "../../../cli/fleet/reader.ts";
import { systemClock } from "../../../clients/control/clock.ts";
import { aborted } from "../../../clients/control/signals.ts";
import { ApiError } from "../../../clients/kubernetes/api.ts";
import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { silentLog } from "../../../clients/logs/silent.ts";
import { subscribe } from "../../../clients/nats/subscribe.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { FleetView } from "../../../rules/status/fleet.ts";
import { nodeRoutes } from "../../../schemas/messages/node-api.ts";
import { batchWith } from "../batches.ts";
import { askGateway } from "../nodes.ts";
import type { FaultRig } from "./rig.ts";
import type { Uploads, Version } from "./uploads.ts";

const timeoutMs = 2000;

/** Watches for any breach of the promises, and keeps count of what it has seen. */
export class Witnesses {
  readonly violations: string[] = [];
  readonly counts = { reviews: 0, admissions: 0, podsCreated: 0, generations: 0, acknowledged: 0 };
  /** The numbers of acknowledged reports that no subscriber has had yet. */
  readonly unheard = new Set<number>();
  readonly #rig: FaultRig;
  readonly #heard = new Set<number>();
  /** By replica and file. */
  readonly #newestAdmitted = new Map<string, number>();
  #reports = 0;

  constructor(rig: FaultRig) {
    this.#rig = rig;
  }

  /** Whether a replica admits a version's pod. Nothing, if it does not answer. */
  async review(replica, version: Version): Promise<boolean | undefined> {
    const [key, review] = [
      `${replica.name} ${version.file}`,
      {
        uid: "u",
        kind: { kind: "Pod" },
        operation: "CREATE",
        namespace: "tools",
        userInfo: { username: "system:kube-controller-manager" },
        object: { ...version.pod, metadata: { ...version.pod.metadata, ownerReferences: [{ controller: true }] } },
      },
    ];
    const newest = this.#newestAdmitted.get(key) ?? 0;
    const sent = request(replica.url, {
      method: "POST",
      ca: readFileSync(replica.ca),
      agent: false,
      signal: AbortSignal.timeout(timeoutMs),
    });
    sent
      .on("error", () => undefined)
      .end(JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request: review }));
    const isAllowed = await once(sent, "response")
      .then(([answer]) => json(answer))
      .then(
        ({ response }) => response.allowed,
        () => undefined,
      );
    if (isAllowed !== undefined) this.#note(replica.name, version, isAllowed);
    if (isAllowed && version.number < newest)
      this.violations.push(`${key} went back from version ${newest} to ${version.number}`);
    if (isAllowed) this.#newestAdmitted.set(key, Math.max(version.number, this.#newestAdmitted.get(key) ?? 0));
    return isAllowed;
  }

  /** The same by way of the API server, which must refuse while its webhook is down. */
  async createPod(version: Version): Promise<void> {
    const call = {
      method: "POST",
      path: "/api/v1/namespaces/tools/pods",
      query: { dryRun: "All" },
      idleMs: timeoutMs,
    };
    const isAllowed = await this.#rig.api.call({ ...call, body: { ...version.pod, metadata: { name: "probe" } } }).then(
      () => true,
      (error) => (error instanceof ApiError ? false : undefined),
    );
    if (isAllowed !== undefined) this.#note("the API server", version, isAllowed);
    if (isAllowed) this.counts.podsCreated++;
  }

  async report(replica): Promise<void> {
    const [{ token, pod }, number] = [this.#rig.node, ++this.#reports];
    const sending = askGateway(
      replica.gateway,
      token,
      nodeRoutes.events,
      { batch: batchWith(number, pod) },
      { signal: AbortSignal.timeout(timeoutMs) },
    );
    if ((await sending.catch(() => undefined))?.status !== 200) return;
    this.counts.acknowledged++;
    if (!this.#heard.has(number)) this.unheard.add(number);
  }

  async listen(signal: AbortSignal): Promise<void> {
    const { url, observerCredentials: credentials } = this.#rig.nats;
    for await (const { data } of await subscribe({
      url,
      credentials,
      types: ["runtime"],
      since: new Date(0),
      signal,
    })) {
      this.#heard.add(data.args[1].value);
      this.unheard.delete(data.args[1].value);
    }
  }

  /** Every state of every stored entry, as the API server has them. */
  watchSecrets(signal: AbortSignal): Promise<void> {
    const highest = new Map<string, number>();
    const read = (secret) => {
      const { record, notes } = readSecret(secret);
      if (!record || !notes) return;
      const { generation } = JSON.parse(atob(JSON.parse(String(record)).payload));
      if (generation < highest.get(notes.path))
        this.violations.push(`${notes.path} went back from generation ${highest.get(notes.path)} to ${generation}`);
      if (generation !== highest.get(notes.path)) this.counts.generations++;
      highest.set(notes.path, Math.max(generation, highest.get(notes.path) ?? 0));
    };
    const resource = { ...resources.secrets, namespace: "hallpass" };
    new Reflector({ api: this.#rig.api, clock: systemClock, log: silentLog, signal }, { resource }, read);
    return aborted(signal);
  }

  /** What still differs between the bucket, the catalog, the replicas, the fleet's status and the subscriber. */
  async differences(uploads: Uploads, fleet: FleetReader): Promise<string[]> {
    const records = await fleet.read();
    const found = [
      ...(this.unheard.size > 0 ? [`the reports ${[...this.unheard].slice(0, 10)} have not been heard`] : []),
      ...new FleetView(records)
        .status()
        .files.flatMap(({ path, clusters }) =>
          clusters.flatMap(({ state }) => (state === "installed" ? [] : `status has ${path} as ${state}`)),
        ),
    ];
    for (const [file, versions] of uploads.versions) {
      const [last, entry] = [
        versions.at(-1),
        records.entries.find(({ value }) => value.path === `${file}.yaml`)?.value,
      ];
      const hashes = [entry?.content?.upload.sha256, entry?.refusal?.upload.sha256];
      const isCurrent =
        !last || last.kind === "deleted"
          ? !hashes.some(Boolean)
          : last.kind === "good"
            ? hashes[0] === sha256(last.text) && !hashes[1]
            : hashes[1] === sha256(last.text);
      if (!isCurrent) found.push(`the catalog lacks version ${last?.number} of ${file}, which is ${last?.kind}`);
      if (this.#hasLostGoodVersion(file, versions, hashes[0])) found.push(`the last good version of ${file} is lost`);
      for (const version of versions.slice(-6))
        for (const replica of this.#rig.replicas)
          if ((await this.review(replica, version)) !== (sha256(version.text) === hashes[0]))
            found.push(`${replica.name} is wrong about version ${version.number} of ${file}`);
    }
    return found;
  }

  /** Once a version has admitted a pod, only a deletion or a later good one may take its place. */
  #hasLostGoodVersion(file: string, versions: Version[], held: string | undefined): boolean {
    const admitted = Math.max(
      ...this.#rig.replicas.map(({ name }) => this.#newestAdmitted.get(`${name} ${file}`) ?? 0),
    );
    const since = versions.filter(({ number }) => number >= admitted);
    return admitted > 0 && !since.some(({ kind, text }) => kind === "deleted" || sha256(text) === held);
  }

  #note(who: string, { file, number, kind }: Version, isAllowed: boolean): void {
    this.counts.reviews++;
    this.counts.admissions += Number(isAllowed);
    if (isAllowed && kind !== "good")
      this.violations.push(`${who} admitted version ${number} of ${file}, which is ${kind}`);
  }
}
