import { expect, test } from "vitest";
import { VerifiedFiles } from "../../../agents/node/runtime/verified-files.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { policiesIn, readPolicy } from "../../../rules/tracing/read.ts";
import { records } from "../../../schemas/nats/records.ts";
import { entry, makeKeys } from "../../support/signing.ts";
import { onSeek, policy } from "../../support/tracing/objects.ts";

const [keys, stranger] = [makeKeys(), makeKeys({ generation: 9 })];
const successor = makeKeys({ root: keys.pems.root, generation: 2 });

function fileOf(name: string, generation = 10, by = keys) {
  const { document } = readPolicy(policy(name, onSeek())).policy;
  const base = entry({ names: [], generation });
  const content = { ...base.content, documents: [{ kind: document.kind, name, body: document }] };
  return { text: String(Buffer.from(by.sign(records.entry, { ...base, content }).bytes)) };
}

/** Tells a node of one file after another, and gives the policies that it then has, and its problems. */
function node() {
  let offered: string;
  const verified = new VerifiedFiles(keys.root, { post: async () => ({ entries: [offered] }) }, policiesIn);
  return async ({ text }, { list } = keys, hash = sha256(text)) => {
    offered = text;
    const policies = (await verified.named(String(Buffer.from(list.bytes)), [hash])).get(hash)?.items ?? [];
    return [...policies.map(({ name }) => name), ...verified.problems];
  };
}

test("a node takes only what the pipeline signed, under a list of keys that its own root signed", async () => {
  expect(await node()(fileOf("a"))).toEqual(["a"]);
  expect(await node()(fileOf("a", 10, stranger))).toEqual(["a file is not signed by the pipeline"]);
  expect(await node()(fileOf("a", 10, stranger), stranger)).toEqual([
    expect.stringContaining("root key"),
    expect.stringContaining("not signed"),
  ]);
  await expect(node()(fileOf("a"), keys, "another hash")).rejects.toThrow("changed");
});

test("it goes back neither to an older version, nor to a key that was withdrawn", async () => {
  const tell = node();
  expect([await tell(fileOf("new", 11)), await tell(fileOf("old", 10))]).toEqual([
    ["new"],
    [expect.stringContaining("older")],
  ]);
  expect(await tell(fileOf("rotated", 5, successor), successor)).toEqual(["rotated"]);
  expect(await tell(fileOf("stolen", 99), keys)).toEqual([expect.stringContaining("not signed")]);
});
