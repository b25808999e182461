import { symlinkSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { readAgentConfig, readPipelineConfig } from "../../../cli/config/read.ts";
import { filesOf } from "../../../functions/hosts/setup.ts";
import { hallpass } from "../../support/command.ts";
import { yaml } from "../../support/objects.ts";
import { Scratch } from "../../support/scratch.ts";

const scratch = new Scratch();
afterAll(() => scratch.remove());

const folder = { name: "main", folder: "bucket", default: true };
const pipeline = (fields = {}) =>
  yaml({
    version: 1,
    nats: { url: "nats://127.0.0.1:1" },
    keys: { root: "r", list: "l", signing: "s" },
    sources: [folder],
    ...fields,
  });
const issuer = "https://issuer.example";
const signing = (signedBy, approvals?) => pipeline({ sources: [{ ...folder, signedBy, approvals }] });
const images = (rule) =>
  pipeline({ registries: [{ host: "example.com", signedBy: [{ repository: "*", keys: ["a.pub"], ...rule }] }] });
const agent = (fields = {}) => yaml({ version: 1, cluster: "prod", rootKey: "root.pub", ...fields });

test("paths are relative to the file, and the rest has defaults", async () => {
  expect(await readPipelineConfig(scratch.write("etc/hallpass.yaml", pipeline({ approvedPaths: "" })))).toMatchObject({
    keys: { root: scratch.path("etc/r") },
    sources: [{ folder: scratch.path("etc/bucket"), kinds: ["WorkloadAllowlist"] }],
    approvedPaths: [],
    reconcileEvery: 60_000,
  });
  expect(await readAgentConfig(scratch.write("etc/agent.yaml", agent({ nats: { url: "x" }, sync: {} })))).toMatchObject(
    {
      enforcement: { profile: "standard", mode: "enforce" },
      sync: { removalGrace: 600_000 },
    },
  );
});

test("so are those of signers' keys and of the trusted root", async () => {
  const signedBy = ["a.pub", { name: "Bö b", key: "b.pub" }, { identity: "c@example.com", issuer }];
  const text = pipeline({ sources: [{ ...folder, signedBy }], trustedRoot: "root.json" });
  const files = filesOf(await readPipelineConfig(scratch.write("etc/hallpass.yaml", text)));
  expect(files.slice(3)).toEqual(["a.pub", "b.pub", "root.json"].map((name) => scratch.path(`etc/${name}`)));
});

test.each([
  [pipeline({ aprovedPaths: [] }), "Did you mean approvedPaths?"],
  [`${pipeline()}approvedPaths:\n`, "approvedPaths: has no value"],
  [pipeline({ approvedPaths: ["s3://unknown/*"] }), "approvedPaths[0]: no source covers"],
  [pipeline({ clusters: [{ name: "a", alwaysInstall: ["dir"] }] }), "clusters[0].alwaysInstall[0]"],
  [pipeline({ clusters: [{ name: "a" }, { name: "a" }] }), "clusters[1].name"],
  [pipeline({ sources: [folder, { ...folder, name: "b" }] }), "main is the default already"],
  [
    pipeline({
      sources: [
        { name: "a", url: "s3://b" },
        { name: "c", url: "s3://b/c" },
      ],
    }),
    "apart from the source a",
  ],
  [pipeline({ archive: { folder: "bucket/archive" } }), "apart from the source main"],
  [pipeline({ archive: { folder: scratch.path("bucket") } }), "apart from the source main"],
  [pipeline({ archive: { folder: "/" } }), "apart from the source main"],
  [pipeline({ sources: [{ ...folder, folder: "x/../archive/in" }] }), "archive.folder"],
  [pipeline({ sources: [folder, { name: "b", folder: "./bucket/b/" }] }), "sources[1].folder"],
  [pipeline({ sources: [{ name: "a" }] }), "Give either url or folder"],
  [pipeline({ groups: [{ name: "g", approvedPaths: ["dir"] }] }), "groups[0].approvedPaths[0]"],
  [pipeline({ groups: [{ name: "g", group: "g" }] }), "A group cannot be inside itself"],
  [pipeline({ sources: [{ ...folder, waves: [{ groups: ["none"] }] }] }), "sources[0].waves[0].groups[0]"],
  [pipeline({ sources: [{ ...folder, waves: [{ groups: [] }] }] }), "List at least one group"],
  [
    pipeline({ groups: [{ name: "g" }], sources: [{ ...folder, waves: [{ groups: ["g"] }, { groups: ["g"] }] }] }),
    "A group can be in only one wave",
  ],
  [pipeline({ clusters: [{ name: "a", group: "none" }] }), "clusters[0].group"],
  [pipeline({ bindings: [{ path: "teams", namespaces: ["a"] }] }), "bindings[0].path"],
  [pipeline({ bindings: [{ path: "a/*", namespaces: ["^($"] }] }), "bindings[0].namespaces[0]"],
  [pipeline({ bindings: [{ path: "a/*" }] }), "Give namespaces or registries"],
  [pipeline({ bindings: [{ path: "a/*", registries: ["nginx"] }] }), "Give a registry's host"],
  [pipeline({ sources: [{ ...folder, signedBy: [] }] }), "List at least one public key"],
  [signing(["a.pub"], 2), "sources[0].approvals: no file could get 2 approvals from 1 different signer"],
  [signing(undefined, 1), "sources[0].approvals: no file could get 1 approval from 0"],
  [
    signing(
      [
        { name: "a", key: "a.pub" },
        { name: "a", key: "b.pub" },
      ],
      2,
    ),
    "from 1 different signer",
  ],
  [signing(["a.pub"], 0), "Give 1 or more"],
  [signing([{ name: "a" }]), "Give either key, or identity and issuer"],
  [signing([{ key: "a.pub", identity: "a@b.c", issuer }]), "Give either key, or identity and issuer"],
  [signing([{ identity: "a@b.c" }]), "signedBy[0].issuer: missing"],
  [signing([{ key: "a.pub", issuer }]), "Give identity and issuer together"],
  [signing([{ identity: "a@b.c", issuer: "^.*$" }]), "signedBy[0].issuer"],
  [signing([{ identity: "a@b.c", isuer: issuer }]), "signedBy[0].isuer: unknown field. Did you mean issuer?"],
  [signing([{ key: "a.pub", name: 7 }]), "signedBy[0].name: expected text"],
  [signing([{ key: "a.pub", name: "a\nb" }]), "signedBy[0].name"],
  [signing([7]), "Give the path of a public key, or a mapping"],
  [signing([{ identity: "^.*$", issuer }]), "sources[0].signedBy[0].identity: the pattern admits anyone"],
  [images({ keys: [{ identity: "^.*$", issuer }] }), "registries[0].signedBy[0].keys[0].identity: the pattern admits"],
  [images({ signatureRepository: "other.example/a" }), "signatureRepository: its registry, other.example, is not"],
  [images({ signatureRepository: "https://example.com/a" }), "signatureRepository: it is not a repository"],
  [images({ signatureRepository: "example.com/a:1" }), "signatureRepository: it is not a repository"],
  [pipeline({ registries: [{ host: "https://example.com" }] }), "Leave out the scheme"],
  [pipeline({ registries: [{ host: "example.com:99999" }] }), "at most 65535"],
  [pipeline({ exports: [{ name: "e", url: "gs://e", paths: ["s3://none/*"] }] }), "exports[0].paths[0]"],
  [
    pipeline({ sources: [{ name: "a", url: "gs://b" }], exports: [{ name: "e", url: "gs://b/out" }] }),
    "apart from the source a",
  ],
  [
    pipeline({ gcsPush: { audience: "a", serviceAccounts: ["s"], keysUrl: "http://example.com/" } }),
    "Give an https URL",
  ],
  [pipeline({ reconcileEvery: 60 }), "such as 90s"],
  [pipeline({ reconcileEvery: "0s" }), "above 0"],
  [pipeline({ version: 2 }), "Write 1."],
  ["", "holds 0 documents"],
])("a faulty configuration is refused (%#)", async (text, message) => {
  await expect(readPipelineConfig(scratch.write("bad.yaml", text))).rejects.toThrow(message);
});

test("folders are compared through links, and by whole names", async () => {
  const read = (folder) => readPipelineConfig(scratch.write("linked/hallpass.yaml", pipeline({ archive: { folder } })));
  scratch.write("linked/bucket/a.yaml", "");
  symlinkSync("bucket", scratch.path("linked/link"));
  await expect(read("link/archive")).rejects.toThrow("apart from the source main");
  await expect(read("bucket-archive")).resolves.toBeDefined();
});

test.each([
  [["worker"], pipeline(), "no such file or directory"],
  [["agent", "cluster", "--role", "sync"], agent(), "sync: missing"],
  [
    ["agent", "cluster"],
    agent({ enforcement: { namespaces: { a: { mode: "off" } } } }),
    "Write enforce or warn or audit.",
  ],
])("%j does not start on it", async (command, text, message) => {
  const result = await hallpass([...command, "--config", scratch.write("config.yaml", text)]);
  expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  expect(result.stderr.trim().split("\n")).toHaveLength(1);
});
