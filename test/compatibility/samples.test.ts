import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { verify } from "../../rules/catalog/envelope.ts";
import { keyringOf, rootKeyring } from "../../rules/catalog/keys.ts";
import { verifyRecord } from "../../rules/catalog/verify-record.ts";
import { compileEntry } from "../../rules/sync/content.ts";
import { records } from "../../schemas/nats/records.ts";
import { formats } from "./formats.ts";

// A file of samples is what some release wrote. It is never edited, and every later release must read it whole.
const folder = "test/compatibility/samples";
const files = readdirSync(folder).map((name) => ({ name, ...JSON.parse(readFileSync(`${folder}/${name}`, "utf8")) }));

describe.each(files)("$name", ({ rootKey, reportKey, samples }) => {
  const root = rootKeyring(rootKey, "the root key");
  const { keys } = verify(records.keyList, Buffer.from(samples[records.keyList.payloadType]), root).value;
  const keyring = new Map([...root, ...keyringOf({ keys: [...keys, reportKey] })]);

  test.each(Object.keys(samples))("%s is read whole", (name) => {
    const { written, read } = formats[name](samples[name], keyring);
    expect(read).toMatchObject(written);
  });

  test("its entry's allowlist still compiles", () => {
    const entry = verify(records.entry, Buffer.from(samples[records.entry.payloadType]), keyring).value;
    expect(compileEntry(entry)).toEqual({
      allowlists: [expect.objectContaining({ name: entry.content.documents[0].name })],
    });
  });
});

// Where the release that wrote the first file stored each record that says which it is.
const firstKeys = {
  clusterSettings: "clusters.local",
  revocation: "revocations.pinned",
  entry: "files.bucket.pinned=2Eyaml",
  indexPart: "index.bucket.0",
  clusterStatus: "clusters.local.0",
  tracing: "tracing.local",
  census: "census.local.0",
  findings: "findings.local",
  nodeInventory: "nodes.local.n.0",
  build: "builds.dd320c439f230d088ae2ee37de6512a7178f510f2d55e8d3caee53debadd1ce8",
  nodeUse: "use.local.nodes.n",
  useHistory: "use.local.history.08d9d66b28c28fe0ae017577f4365496",
  exportedFile: "exports.gke.files.bucket.pinned=2Eyaml",
  delayedFile: "delays.files.bucket.late=2Eyaml",
  keptRevocation: "kept.pinned",
};

test.each(Object.entries(firstKeys))("the first release's %s verifies at its key, and at no other", (name, key) => {
  const { rootKey, samples } = files.find((file) => file.name === "1.json");
  const root = rootKeyring(rootKey, "the root key");
  const keyring = keyringOf(verify(records.keyList, Buffer.from(samples[records.keyList.payloadType]), root).value);
  const bytes = Buffer.from(samples[records[name].payloadType]);
  const readAt = (key) => () => verifyRecord(records[name], { key, bytes }, { root, keyring });
  expect(readAt(key)).not.toThrow();
  expect(readAt(`${key}0`)).toThrow("it was signed for another key");
});

test("every format has a sample. To add a file of them: npx tsx test/compatibility/record.ts", () => {
  expect(Object.keys(formats).filter((name) => !files.some(({ samples }) => name in samples))).toEqual([]);
});
