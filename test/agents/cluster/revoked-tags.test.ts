import { EventEmitter } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { expect, test, vi } from "vitest";
import { installedFrom } from "../../../agents/cluster/state/installed.ts";
import { draftSecret, readSecret, secretNames } from "../../../agents/cluster/state/secrets.ts";
import { StoredCatalogReader } from "../../../agents/cluster/state/stored-catalog.ts";
import { CatalogMirror } from "../../../agents/cluster/sync/mirror.ts";
import { secretWrites } from "../../../agents/cluster/sync/secret-writes.ts";
import { TagLearner } from "../../../agents/cluster/sync/tag-learner.ts";
import { trustWrites } from "../../../agents/cluster/sync/trust-controller.ts";
import { silentLog } from "../../../clients/logs/silent.ts";
import { factsOfPod } from "../../../rules/drift/workload-summary.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { records } from "../../../schemas/nats/records.ts";
import { maxLearnedTags } from "../../../schemas/records/revocation.ts";
import { entryWith } from "../../support/drift.ts";
import {
  allowlist,
  compiled,
  digest,
  image,
  meshed,
  now,
  pod,
  sidecarAllowlist,
  workloadOf,
} from "../../support/objects.ts";
import { makeKeys, revocationOf } from "../../support/signing.ts";

const keys = makeKeys();
const [bad, v1] = [digest("a"), `${image}:v1`];
const name = secretNames.revocation(bad);

function known(tag = v1, metadata = {}, runsAs = bad) {
  const status = { containerStatuses: [{ name: "main", image: tag, imageID: `${image}@${runsAs}` }] };
  const object = { ...pod({ metadata, container: { image: tag } }), status };
  return { value: { privileged: { workload: workloadOf(object), profile: "standard" }, facts: factsOfPod(object) } };
}

/** A cluster's pods and Secrets, and the part of sync that keeps revocations. */
function cluster(...running) {
  const [pods, items, written] = [new Map(running.map((it, at) => [`tools/${at}`, it])), new Map(), []];
  const cache = Object.assign(new EventEmitter(), {
    get: (key) => pods.get(key)?.value,
    values: () => [...pods.values()].map(({ value }) => value),
  });
  const secrets = {
    items,
    get: (name) => items.get(name)?.value,
    async put(draft) {
      written.push(draft.metadata.name);
      items.set(draft.metadata.name, { value: readSecret(draft) });
    },
  };
  const replica = () => {
    const reader = new StoredCatalogReader(keys.root, "prod");
    return (tag = v1) =>
      installedFrom(reader.read(items)).allowlists.revokedImagesIn(workloadOf(pod({ container: { image: tag } })), now)
        .length > 0;
  };
  function leader() {
    const [mirror, reader] = [
      new CatalogMirror(keys.root, "prod", silentLog),
      new StoredCatalogReader(keys.root, "prod"),
    ];
    const tags = new TagLearner(cache, "hallpass", () => new AllowlistIndex([compiled(sidecarAllowlist())]), {
      log: silentLog,
      signal: new AbortController().signal,
    });
    const hear = (key, bytes) => mirror.receive(key, bytes);
    hear(records.keyList.key(), keys.list.bytes);
    async function pass() {
      for (const { run } of trustWrites(reader.read(items), { secrets, catalog: { mirror, receive: hear }, tags }))
        await run();
    }
    /** Tells whether a change of a pod, or of all, wakes the controllers. */
    function observe(key?) {
      const wake = vi.fn();
      tags.once("change", wake);
      cache.emit("change", key);
      return wake.mock.calls.length > 0;
    }
    function revoke(fields = {}) {
      hear(records.revocation.key({ target: bad }), keys.sign(records.revocation, revocationOf(bad, fields)).bytes);
      return pass();
    }
    return { tags, pass, revoke, observe };
  }
  return { pods, secrets, written, leader, replica, stops: (tag = v1) => replica()(tag) };
}

test("a tag is stored in one write with its revocation, and outlives its pod, the leader and a second revoking", async () => {
  const it = cluster(known());
  await it.leader().revoke();
  it.pods.clear();
  const next = it.leader();
  await next.pass();
  expect([it.stops(), it.written]).toEqual([true, [secretNames.keyList, name]]);
  await next.revoke({ generation: 11, at: 11 });
  expect(it.stops()).toBe(true);
});

test("a pod that comes and goes between two passes teaches its tag, which is not confirmed until it is stored", async () => {
  const it = cluster();
  const { tags, pass, revoke, observe } = it.leader();
  const isStored = () => isDeepStrictEqual(it.secrets.get(name).learned, tags.learnedFor(bad));
  await revoke();
  it.pods.set("tools/brief", known());
  expect([observe("tools/brief"), observe("tools/brief")]).toEqual([true, false]);
  it.pods.clear();
  expect([isStored(), it.stops()]).toEqual([false, false]);
  await pass();
  expect([isStored(), it.stops()]).toEqual([true, true]);
});

test.each([
  ["needs no allowlist", { value: { facts: known().value.facts } }],
  ["is in Hallpass's namespace", known(v1, { namespace: "hallpass" })],
  ["is a mirror pod", known(v1, { annotations: { "kubernetes.io/config.mirror": "x" } })],
  [
    "has only a sidecar",
    {
      value: {
        privileged: { workload: workloadOf(meshed({ container: { image: `${v1}@${bad}` } })), profile: "standard" },
        facts: known().value.facts,
      },
    },
  ],
  ["runs another digest", known(v1, {}, digest("b"))],
])("a pod that %s teaches nothing", async (_, running) => {
  const it = cluster(running);
  await it.leader().revoke();
  expect(it.stops()).toBe(false);
});

test("a pod that runs a related digest teaches its tag", async () => {
  const it = cluster(known(v1, {}, digest("b")));
  await it.leader().revoke({ related: [digest("b")] });
  expect(it.stops()).toBe(true);
});

test("an installed allowlist's tag is stopped without sync, and stays so after its file has gone", async () => {
  const it = cluster();
  const leader = it.leader();
  await leader.revoke();
  const entry = entryWith("a.yaml", allowlist({ entry: { image: `${v1}@${bad}` } }));
  const notes = { version: 1, source: entry.source, path: entry.path, claims: [], failedNames: [] };
  await it.secrets.put(draftSecret(secretNames.file(entry), { record: keys.entry(entry).bytes, notes }));
  expect(it.stops()).toBe(true);
  await leader.pass();
  it.secrets.items.delete(secretNames.file(entry));
  expect(it.stops()).toBe(true);
});

test.each([
  [
    "hears",
    [
      { generation: 11, at: 11, lifted: true },
      { generation: 12, at: 12 },
    ],
  ],
  ["misses", [{ generation: 12, at: 12, lastLiftedAt: 11 }]],
])("a lifting that the cluster %s ends its tags", async (_, orders) => {
  const it = cluster(known());
  const [leader, stops] = [it.leader(), it.replica()];
  await leader.revoke();
  expect(stops()).toBe(true);
  it.pods.clear();
  for (const order of orders) {
    await leader.revoke(order);
    expect([stops(), it.secrets.items.get(name).value.learned]).toEqual([false, undefined]);
  }
});

test.each([
  ["deleting the Secret", (items) => items.delete(name)],
  [
    "damaging its tags",
    (items) => {
      const draft = draftSecret(name, { record: items.get(name).value.record, learned: { version: 1, tags: [1] } });
      items.set(name, { value: readSecret(draft) });
    },
  ],
])("%s frees no tag, and sync repairs it", async (_, damage) => {
  const it = cluster(known());
  const [leader, stops] = [it.leader(), it.replica()];
  await leader.revoke();
  stops();
  it.pods.clear();
  damage(it.secrets.items);
  expect(stops()).toBe(true);
  await leader.pass();
  expect(it.stops()).toBe(true);
});

test("the Secret is kept while its revocation waits for a new signature", async () => {
  const it = cluster(known());
  await it.leader().revoke();
  expect(
    secretWrites(it.secrets, { files: new Map(), holds: new Map(), settings: {} }, { revocations: new Map() }).deletes,
  ).toEqual([]);
});

test("a flood of tags is cut at the limit, and pushes out none", async () => {
  const it = cluster(known());
  const { pass, revoke, observe } = it.leader();
  await revoke();
  it.pods.clear();
  for (let at = 0; at < 2 * maxLearnedTags; at++) it.pods.set(`tools/${at}`, known(`${image}:a${at}`));
  await pass();
  expect([it.secrets.items.get(name).value.learned.tags.length, it.stops(), observe()]).toEqual([
    maxLearnedTags,
    true,
    false,
  ]);
});

test("no pod is looked at while no image is revoked", async () => {
  const it = cluster({
    get value() {
      throw new Error("a pod was read");
    },
  });
  const { revoke, observe } = it.leader();
  await revoke({ lifted: true });
  expect([observe(), observe("tools/0")]).toEqual([false, false]);
});
