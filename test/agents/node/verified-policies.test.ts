import { expect, test } from "vitest";
import { VerifiedFiles } from "../../../agents/node/runtime/verified-files.ts";
import { versionId } from "../../../rules/catalog/candidates.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { policiesIn, readPolicy } from "../../../rules/tracing/read.ts";
import { records } from "../../../schemas/nats/records.ts";
import { contentOf, entry, makeKeys } from "../../support/signing.ts";
import { onSeek, policy } from "../../support/tracing/objects.ts";

const [keys, stranger] = [makeKeys(), makeKeys({ generation: 9 })];
const successor = makeKeys({ root: keys.pems.root, generation: 2 });

const versionOf = (name: string, generation: number) =>
  contentOf(generation, readPolicy(policy(name, onSeek())).policy.document);

function fileOf(name: string, generation = 10, by = keys, candidates = undefined) {
  const value = entry({ generation, content: versionOf(name, generation), candidates });
  return { text: String(Buffer.from(by.sign(records.entry, value).bytes)) };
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

test("of a file that is rolling out, it has the version that the gateway names, if the entry has that", async () => {
  const [tell, file] = [
    node(),
    fileOf("stable", 10, keys, [{ content: versionOf("next", 11), groups: [""], wave: 0 }]),
  ];
  expect([await tell(file), await tell(file, keys, versionId(file.text, "hash11")), await tell(file)]).toEqual([
    ["stable"],
    ["next"],
    ["stable"],
  ]);
  await expect(tell(file, keys, versionId(file.text, "hash12"))).rejects.toThrow("changed");
});
