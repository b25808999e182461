import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { verify } from "../../rules/catalog/envelope.ts";
import { keyringOf, rootKeyring } from "../../rules/catalog/keys.ts";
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

test("every format has a sample. To add a file of them: npx tsx test/compatibility/record.ts", () => {
  expect(Object.keys(formats).filter((name) => !files.some(({ samples }) => name in samples))).toEqual([]);
});
