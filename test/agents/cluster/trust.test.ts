import { describe, expect, test } from "vitest";
import { installedFrom } from "../../../agents/cluster/state/installed.ts";
import { draftSecret, readSecret, secretNames } from "../../../agents/cluster/state/secrets.ts";
import { StoredCatalogReader } from "../../../agents/cluster/state/stored-catalog.ts";
import { CatalogMirror } from "../../../agents/cluster/sync/mirror.ts";
import { silentLog } from "../../../clients/logs/silent.ts";
import { decide } from "../../../rules/admission/decide.ts";
import { records } from "../../../schemas/nats/records.ts";
import { digest, image, pod, workloadOf } from "../../support/objects.ts";
import { entry, makeKeys, revocationOf, settings } from "../../support/signing.ts";

const [keys, stranger] = [makeKeys(), makeKeys({ generation: 9 })];
const successor = makeKeys({ root: keys.pems.root, generation: 2 });
const file = { source: "main", path: "a.yaml" };
const signedSettings = (fields = {}, by = keys) => by.sign(records.clusterSettings, settings(fields)).bytes;

describe("the mirror", () => {
  const key = records.entry.key(file);
  function mirrorWithEntry() {
    const mirror = new CatalogMirror(keys.root, "prod", silentLog);
    expect([mirror.receive("keys", keys.list.bytes), mirror.receive(key, keys.entry({ names: ["x"] }).bytes)]).toEqual([
      true,
      true,
    ]);
    return mirror;
  }

  test.each([
    ["invalid", key, Buffer.from('{"stream":"KV","seq":1}')],
    ["untrusted", key, stranger.entry({ generation: 99 }).bytes],
    ["untrusted", key, keys.entry({ path: "b.yaml", generation: 99 }).bytes],
    ["outdated", key, keys.entry({ generation: 9 }).bytes],
    ["untrusted", "keys", stranger.list.bytes],
    ["untrusted", "keys", keys.sign(records.keyList, stranger.list.value).bytes],
    ["untrusted", "clusters.prod", signedSettings({ cluster: "dev" })],
    [
      "untrusted",
      "index.main.0",
      stranger.sign(records.indexPart, { source: "main", generation: 99, part: 0, from: "", paths: [] }).bytes,
    ],
  ])("counts a value as %s, and keeps what it had (%#)", (why, key, bytes) => {
    const mirror = mirrorWithEntry();
    expect(mirror.receive(key, bytes)).toBe(false);
    expect(mirror.ignored).toEqual({ invalid: 0, untrusted: 0, outdated: 0, [why]: 1 });
    expect([...mirror.entries.values()].map(({ value }) => value.generation)).toEqual([10]);
  });

  test("forgets what a withdrawn key signed, and cannot be given the key back", () => {
    const mirror = mirrorWithEntry();
    mirror.receive("keys", successor.list.bytes);
    expect(mirror.entries.size).toBe(0);
    expect([
      mirror.receive("keys", keys.list.bytes),
      mirror.receive(key, keys.entry({ generation: 11 }).bytes),
    ]).toEqual([false, false]);
  });
});

describe("admission", () => {
  const notes = {
    version: 1,
    ...file,
    claims: [],
    failedNames: [],
    floor: { generation: 10, keyId: keys.signer.keyId },
  };
  const genuine = {
    [secretNames.keyList]: { record: keys.list.bytes },
    [secretNames.settings]: { record: signedSettings() },
    [secretNames.file(file)]: { record: keys.entry({ names: ["x"] }).bytes, notes },
  };
  const secrets = (changes = {}) =>
    new Map(
      Object.entries({ ...genuine, ...changes }).map(([name, value]) => [
        name,
        { value: readSecret(draftSecret(name, value)) },
      ]),
    );

  test.each([
    [
      "an entry that a stranger signed",
      { [secretNames.file(file)]: { record: stranger.entry({ names: ["x"] }).bytes, notes } },
    ],
    [
      "another file's entry",
      { [secretNames.file(file)]: { record: keys.entry({ path: "b.yaml", names: ["x"] }).bytes, notes } },
    ],
    [
      "a key list that the root did not sign",
      { [secretNames.keyList]: { record: keys.sign(records.keyList, keys.list.value).bytes } },
    ],
    [
      "a withdrawn key",
      {
        [secretNames.keyList]: { record: successor.list.bytes },
        [secretNames.settings]: { record: signedSettings({}, successor) },
      },
    ],
    ["another cluster's settings", { [secretNames.settings]: { record: signedSettings({ cluster: "dev" }) } }],
    [
      "a path that is not approved",
      { [secretNames.settings]: { record: signedSettings({ approvedPaths: [["other/*"]] }) } },
    ],
  ])("grants nothing from %s", (_, changes) => {
    const read = (secrets) => installedFrom(new StoredCatalogReader(keys.root, "prod").read(secrets));
    expect(read(secrets()).allowlists.size).toBe(1);
    const { allowlists, rejected } = read(secrets(changes));
    expect([allowlists.size, rejected]).toEqual([0, [secretNames.file(file)]]);
  });

  test.each([
    ["an entry", { [secretNames.file(file)]: { record: keys.entry({ generation: 11 }).bytes, notes } }],
    ["settings", { [secretNames.settings]: { record: signedSettings({ generation: 2, approvedPaths: [[]] }) } }],
    ["a key list", { [secretNames.keyList]: { record: successor.list.bytes } }],
  ])("does not go back when %s is replayed, even after a deletion", (_, newer) => {
    const reader = new StoredCatalogReader(keys.root, "prod");
    const states = [secrets(), secrets(newer), secrets(), new Map(), secrets()];
    expect(states.map((state) => installedFrom(reader.read(state)).allowlists.size)).toEqual([1, 0, 0, 0, 0]);
  });

  test("keeps what it had in place of a forgery, but not once the Secret is gone", () => {
    const reader = new StoredCatalogReader(keys.root, "prod");
    const forged = secrets({ [secretNames.file(file)]: { record: stranger.entry({ generation: 99 }).bytes, notes } });
    const states = [secrets(), forged, new Map(), forged, secrets()];
    expect(states.map((state) => installedFrom(reader.read(state)).allowlists.size)).toEqual([1, 1, 0, 0, 1]);
  });

  test("a withdrawn key's generations set no floor", () => {
    const { files } = new StoredCatalogReader(keys.root, "prod").read(
      secrets({ [secretNames.keyList]: { record: successor.list.bytes } }),
    );
    expect(files.get("main/a.yaml").notes.floor).toBeUndefined();
  });

  const revoking = (fields = {}, by = keys, target = "x") => ({
    [secretNames.revocation(target)]: { record: by.sign(records.revocation, revocationOf(target, fields)).bytes },
  });
  const admits = (catalog, object = pod(), at = 100) =>
    decide(workloadOf(object), { profile: "autopilot", allowlists: installedFrom(catalog).allowlists }, at).allowed;

  test.each([
    ["deleting its Secret", {}],
    ["a stranger's lifting", revoking({ lifted: true, generation: 99 }, stranger)],
    ["an older lifting", revoking({ lifted: true, generation: 9 })],
    [
      "the lifting of another",
      { [secretNames.revocation("x")]: Object.values(revoking({ lifted: true, generation: 99 }, keys, "y"))[0] },
    ],
  ])("a revocation is not undone by %s", (_, changes) => {
    const reader = new StoredCatalogReader(keys.root, "prod");
    const steps = [{}, revoking(), changes, revoking({ lifted: true, generation: 11 })];
    expect(steps.map((step) => admits(reader.read(secrets(step))))).toEqual([true, false, false, true]);
  });

  test.each([
    [digest("a"), digest("b"), false],
    [digest("b"), digest("a"), false],
    [digest("b"), digest("c"), true],
  ])("revoking %s of an index and its manifests decides on %s", (target, used, allowed) => {
    const { content } = entry({ names: ["x"] });
    const images = [{ repository: image, digest: digest("a"), children: [digest("b"), digest("c")] }];
    const stored = {
      [secretNames.file(file)]: { record: keys.entry({ content: { ...content, images } }).bytes, notes },
    };
    const catalog = new StoredCatalogReader(keys.root, "prod").read(
      secrets({ ...stored, ...revoking({}, keys, target) }),
    );
    expect(admits(catalog, pod({ container: { image: `${image}@${used}` } }))).toBe(allowed);
  });

  test("a hold ends on time without sync", () => {
    const held = {
      [secretNames.file(file)]: {
        ...genuine[secretNames.file(file)],
        notes: { ...notes, hold: { since: 0, until: 200 } },
      },
    };
    const catalog = new StoredCatalogReader(keys.root, "prod").read(secrets(held));
    expect([admits(catalog, pod(), 199), admits(catalog, pod(), 200)]).toEqual([true, false]);
  });
});
