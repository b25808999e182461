import { readFileSync } from "node:fs";
import pMap from "p-map";
import { connectAs } from "../../../agents/cluster/runtime/nats.ts";
import { CatalogFollower } from "../../../agents/cluster/sync/follower.ts";
import { answerPreviews } from "../../../agents/cluster/sync/preview-responder.ts";
import { systemClock } from "../../../clients/control/clock.ts";
import { silentLog } from "../../../clients/logs/silent.ts";
import type { Connection } from "../../../clients/nats/connection.ts";
import { createUserSeed, publicKeyOfSeed } from "../../../clients/nats/credentials.ts";
import { generateSigningKey, reportKeyOf } from "../../../infra/keys/generate.ts";
import { keyFiles } from "../../../infra/operator/layout.ts";
import { rootKeyring, type Signer, sha256, signerFrom } from "../../../rules/catalog/keys.ts";
import { fileId } from "../../../rules/catalog/paths.ts";
import { subjects } from "../../../schemas/nats/subjects.ts";
import type { Entry, FileRef } from "../../../schemas/records/catalog.ts";
import { allowlist, yaml } from "../../support/objects.ts";
import { timed } from "../figures.ts";
import { previewPorts } from "./preview.ts";

const wholeSource = (source: string) => ({ source, path: "", below: true });

/** Clusters that are each a real catalog client, on a connection and in a NATS account of its own. */
export class SimulatedClusters {
  readonly users: { name: string; nkey: string; credentials: string; reportKey: string; signer: Signer }[];
  readonly #workspace;
  readonly #running: { follower: CatalogFollower; connection: Connection }[] = [];
  #onChange = (_: CatalogFollower) => undefined;
  #uploads = 0;

  constructor(workspace, count: number) {
    this.#workspace = workspace;
    this.users = Array.from({ length: count }, (_, at) => {
      const [seed, { privateKey }] = [createUserSeed(), generateSigningKey()];
      return {
        name: `cluster-${at}`,
        nkey: publicKeyOfSeed(seed),
        credentials: workspace.folder.write(`clusters/${at}.nk`, seed),
        reportKey: reportKeyOf(privateKey),
        signer: signerFrom(privateKey, "a report key"),
      };
    });
  }

  async growTo(count: number, url: string): Promise<void> {
    const { folder, processes, signal } = this.#workspace;
    const root = rootKeyring(readFileSync(folder.path(keyFiles.root), "utf8"), "the root key");
    const join = async ({ name, credentials, signer }) => {
      const follower = new CatalogFollower(root, name, silentLog).on("change", () => this.#onChange(follower));
      const connection = await connectAs(name, { url, credentials }, silentLog, signal);
      this.#workspace.defer(() => connection.nats.close());
      this.#running.push({ follower, connection });
      follower.follow([wholeSource("minio")]);
      void follower.run(connection, { clock: systemClock, log: silentLog, signal });
      void answerPreviews(previewPorts({ name, signer, follower, connection, signal }));
    };
    await pMap(this.users.slice(this.#running.length, count), join, { concurrency: 16 });
    await processes.waitUntil("worker", async () =>
      this.#running.every(({ follower }) => follower.mirror.settings && follower.hasReadSettings),
    );
  }

  /** From a put until every cluster has verified its entry. Files are overwritten, so that the catalog does not grow. */
  timeUpload(bucket): Promise<number> {
    const name = `file-${this.#uploads++ % 5}`;
    return this.upload(bucket, name, yaml(allowlist({ name, entry: { args: [String(this.#uploads)] } })));
  }

  upload(bucket, name: string, text: string): Promise<number> {
    const [path, hash] = [`${name}.yaml`, sha256(text)];
    const isUploaded = ({ content }: Entry) => content?.upload.sha256 === hash;
    return this.timeArrival({ source: "minio", path }, isUploaded, () => bucket.put(path, text));
  }

  /** From the start of `act` until every cluster has verified such an entry, though `act` itself may end later. */
  async timeArrival(file: FileRef, isAwaited: (entry: Entry) => boolean, act: () => Promise<unknown>): Promise<number> {
    const [waiting, id] = [new Set(this.#running.map(({ follower }) => follower)), fileId(file)];
    const arrival = new Promise((resolve, reject) => {
      setTimeout(() => reject(new Error(`${waiting.size} clusters never had a change to ${id}`)), 90_000).unref();
      this.#onChange = (follower) => {
        const entry = follower.mirror.entries.get(id)?.value;
        if (entry && isAwaited(entry)) waiting.delete(follower);
        if (waiting.size === 0) resolve(undefined);
      };
    });
    const [ms] = await Promise.all([timed(() => arrival), act()]);
    return ms;
  }

  /** Returns once every cluster has read these sources, and follows no other. */
  async follow(...sources: string[]): Promise<void> {
    const selectors = sources.map(wholeSource);
    for (const { follower } of this.#running) follower.follow(selectors);
    await this.#workspace.processes.waitUntil("worker", async () =>
      this.#running.every(({ follower }) => selectors.every(follower.readSoFar())),
    );
  }

  /** The floor: a message of the same size to the same connections, which nothing checks. */
  async timeBroadcast(pipeline: Connection): Promise<number> {
    const subject = subjects.catalogUpdates("floor");
    const heard = this.#running.map(
      ({ connection }) => new Promise((callback) => connection.nats.subscribe(subject, { max: 1, callback })),
    );
    await Promise.all(this.#running.map(({ connection }) => connection.nats.flush()));
    return timed(() => Promise.all([pipeline.nats.publish(subject, Buffer.alloc(2048)), ...heard]));
  }
}
