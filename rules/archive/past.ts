import { stringMap } from "../../schemas/kubernetes/metadata.ts";
import type { HallpassEvent } from "../../schemas/messages/events.ts";
import type { PastGrant, PastStatus } from "../../schemas/output/status.ts";
import { unitMs } from "../../schemas/time.ts";
import { hasLapsed } from "../allowlist/expiry.ts";
import { readTerms } from "../allowlist/terms.ts";
import { fileId } from "../catalog/paths.ts";
import { append } from "../collections/lists.ts";
import { valueAt } from "../documents/values.ts";
import { compareText } from "../text/order.ts";
import type { ArchivedObject } from "./layout.ts";

type Published = HallpassEvent<"published">;
type HoldingsEvent = HallpassEvent<"holdings">;

/** Which grants were in force at a moment. A cluster's own word decides, since it may have been behind or cut off. */
export function statusAt(events: readonly HallpassEvent[], at: number): PastStatus {
  const past = events
    .filter(({ time }) => Date.parse(time) <= at)
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
  const history = new History(past, at);
  const grants = new Map<string, PastGrant>();
  const add = (found: PastGrant[], cluster?: string) => {
    for (const grant of found) {
      const key = JSON.stringify([grant.allowlist, fileId(grant), grant.sha256]);
      const known = grants.get(key) ?? { ...grant, clusters: [] };
      grants.set(key, known);
      if (cluster && !known.clusters.includes(cluster)) known.clusters.push(cluster);
    }
  };

  const clusters = [...history.clusters]
    .sort(([a], [b]) => compareText(a, b))
    .map(([name, shards]) => {
      const revoked = new Set(shards.flatMap(({ data }) => data.revoked));
      const files = shards
        .flatMap(({ data }) => data.files)
        .filter(({ heldUntil }) => !heldUntil || at < Date.parse(heldUntil));
      for (const file of files) add(history.grantsIn(file, revoked), name);
      return { name, reportedAt: shards.at(-1)?.time ?? "" };
    });
  for (const { data } of history.current.values()) add(history.grantsIn(data, history.revocations));

  const order = (grant: PastGrant) => `${grant.allowlist} ${fileId(grant)} ${grant.publishedAt}`;
  return {
    at: new Date(at).toISOString(),
    grants: [...grants.values()].sort((a, b) => compareText(order(a), order(b))),
    revocations: [...history.revocations.values()].map(({ data, time }) => ({ ...data, at: time })),
    clusters,
  };
}

/** The last word on each file, revocation and cluster. */
class History {
  /** By file id. */
  readonly current = new Map<string, Published>();
  readonly revocations = new Map<string, HallpassEvent<"revoked">>();
  /** Each cluster's shards, oldest first. */
  readonly clusters = new Map<string, HoldingsEvent[]>();
  readonly #versions = new Map<string, Published[]>();
  readonly #at: number;

  constructor(events: readonly HallpassEvent[], at: number) {
    this.#at = at;
    for (const event of events) this.#take(event);
  }

  /** An entry's generation also rises when a later upload is refused, so a version is known by its hash. */
  grantsIn(file: HoldingsEvent["data"]["files"][number], revoked: { has(name: string): boolean }): PastGrant[] {
    const { source, path, sha256 = null, generation } = file;
    const same = this.#versions.get(fileId(file))?.filter(({ data }) => data.sha256 === file.sha256);
    const event = same?.findLast(({ data }) => data.generation <= generation) ?? same?.[0];
    const { bucketVersion = null, signedBy = null, approvedBy = [], documents = [] } = event?.data ?? {};
    const publishedAt = event?.time ?? null;
    const version = { source, path, sha256, bucketVersion, signedBy, approvedBy, publishedAt, clusters: [] };
    if (!event) return [{ allowlist: null, ...version, document: null }];
    return event.data.allowlists.flatMap((allowlist, position) => {
      const document = documents[position] ?? null;
      return revoked.has(allowlist) || hadLapsed(document, this.#at) ? [] : { allowlist, ...version, document };
    });
  }

  #take(event: HallpassEvent): void {
    if (event.type === "io.hallpass.published.v1") {
      this.current.set(fileId(event.data), event);
      append(this.#versions, fileId(event.data), event);
    } else if (event.type === "io.hallpass.removed.v1") this.current.delete(fileId(event.data));
    else if (event.type === "io.hallpass.revoked.v1") this.revocations.set(event.data.target, event);
    else if (event.type === "io.hallpass.lifted.v1") this.revocations.delete(event.data.target);
    else if (event.type === "io.hallpass.holdings.v1") {
      const { cluster, shard, shards } = event.data;
      const others = this.clusters.get(cluster)?.filter(({ data }) => data.shards === shards && data.shard !== shard);
      this.clusters.set(cluster, [...(others ?? []), event]);
    }
  }
}

function hadLapsed(document: unknown, at: number): boolean {
  const annotations = stringMap.safeParse(valueAt(document, ["metadata", "annotations"])).data ?? {};
  return hasLapsed(readTerms(annotations), at);
}

/** A cluster writes each shard at least daily, so its last two days before a moment have them all. */
export function lastHoldings(objects: readonly ArchivedObject[], at: number): ArchivedObject[] {
  const past = objects.filter(({ time }) => time <= at);
  const newest = new Map<string, number>();
  // The minute of `at` itself may hold only later events.
  for (const { cluster, time } of past)
    if (time + unitMs.m <= at) newest.set(cluster, Math.max(time, newest.get(cluster) ?? 0));
  return past.filter(({ cluster, time }) => time > (newest.get(cluster) ?? 0) - 2 * unitMs.d);
}
