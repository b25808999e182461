import { generateKeyPairSync } from "node:crypto";
import { copyFileSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { approver, keyKinds } from "../support/approvers.ts";
import { hallpass } from "../support/command.ts";
import { corpusPath } from "../support/corpus.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, yaml } from "../support/objects.ts";
import { imageTools } from "../support/registry.ts";
import { issuer, mockSigstore, workflow } from "../support/sigstore.ts";
import { testWorkspace } from "../support/workspace.ts";

const workspace = testWorkspace();
const { folder } = workspace;
const [text, sigstore, alice] = [yaml(allowlist()), await mockSigstore(), approver("alice")];
const verify = (...args) => hallpass(["verify", ...args], { cwd: folder.root });
const [byKey, byIdentity] = [
  ["--key", "alice.pub"],
  ["--identity", workflow, "--issuer", issuer, "--trusted-root", "root.json"],
];
afterAll(() => workspace.close());

folder.write("root.json", JSON.stringify(sigstore.json));
for (const name of ["alice.pub", "copy.pub"]) folder.write(name, alice.pem);
folder.write("a.yaml", text);
folder.write("a.yaml.sigstore.json", JSON.stringify(await sigstore.signFile(text)));

test("an identity is checked against the trusted root, which is the public one unless another is given", async () => {
  expect(await verify("a.yaml", "a.yaml.sigstore.json", ...byIdentity)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining(`signed by ${workflow}, of the issuer ${issuer}`),
  });
  const result = await verify("a.yaml", ...byIdentity.slice(0, 4), "-o", "json");
  expect([result.status, result.json()]).toMatchObject([
    1,
    [{ signedBy: null, errors: [expect.stringContaining("an authority that is not trusted")] }],
  ]);
});

test("--approvals counts different signers, and a file that has too few still names those that it has", async () => {
  const run = () => verify("a.yaml", ...byKey, ...byIdentity, "--approvals", "2", "-o", "json");
  const waiting = await run();
  expect([waiting.status, waiting.json()]).toMatchObject([
    1,
    [{ signedBy: workflow, errors: [expect.stringContaining("waits for alice.pub")] }],
  ]);
  folder.write("a.yaml.alice.sigstore.json", alice.sign(text));
  const approved = await run();
  expect([approved.status, approved.json()[0].approvedBy]).toEqual([
    0,
    [
      { name: "alice.pub", signedBy: alice.signer.id },
      { name: workflow, signedBy: workflow, issuer },
    ],
  ]);
});

test.each([
  [["--identity", workflow], "--identity and --issuer go together"],
  [["--issuer", issuer], "--identity and --issuer go together"],
  [["--identity", "a@b.c", "--issuer", issuer, "--issuer", issuer], "one for each identity"],
  [["--identity", "^.*$", "--issuer", issuer], "admits anyone"],
  [["--identity", ".*", "--issuer", issuer], "looks like a pattern"],
  [["--identity", "", "--issuer", issuer], "Give an email address"],
  [["--identity", workflow, "--issuer", "^.*$"], "the issuer's URL exactly"],
  [["--image-identity", "^.+$", "--image-issuer", issuer, "--registry", "127.0.0.1:1"], "admits anyone"],
  [["--image-identity", workflow, "--image-issuer", issuer], "--image-identity needs --registry"],
  [["--image-issuer", issuer], "--image-identity and --image-issuer go together"],
  [["--approvals", "2"], "--approvals needs --key or --identity"],
  [[...byKey, "--approvals", "0"], "1 or more"],
  [[...byKey, "--key", "copy.pub", "--approvals", "2"], "2 approvals from 1 different signer"],
  [["--trusted-root", "root.json"], "--trusted-root needs --identity"],
  [[...byIdentity.slice(0, 5), "a.yaml"], "a.yaml is not a trusted root"],
  [[...byIdentity.slice(0, 5), "none.json"], "none.json"],
  [["--signature-repository", "127.0.0.1:1/a"], "needs --image-key or --image-identity"],
  [["--image-key", "alice.pub", "--registry", "127.0.0.1:1", "--signature-repository", "127.0.0.1:2/a"], "not among"],
])("%j is wrong usage", async (options, message) => {
  expect(await verify("a.yaml", ...options)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
});

test("a faulty key or root is named as any other file is", async () => {
  folder.write("a\nb", "");
  expect((await verify("a.yaml", "--key", "a\nb")).stderr).toContain("a\\nb is not a public key");
  expect((await verify("a.yaml", ...byIdentity.slice(0, 5), "a\nb")).stderr).toContain("a\\nb is not a trusted root");
});

test.each([
  ["RSA", "sha384"],
  ["RSA", "sha512"],
  ["Ed25519", "sha512"],
])("a signature by %s with %s counts in the older layout, until the file changes", async (kind, hash) => {
  const key = approver("vendor", kind);
  folder.write("vendor.pub", key.pem);
  folder.write(
    "vendor.yaml.sigstore.json",
    JSON.stringify({ base64Signature: key.signBytes(text, hash).toString("base64") }),
  );
  const statusWith = async (content: string) =>
    (await verify(folder.write("vendor.yaml", content), "--key", "vendor.pub")).status;
  expect([await statusWith(text), await statusWith(`${text}\n`)]).toEqual([0, 1]);
});

describeWith(["cosign"], "keys that cosign has imported", () => {
  // cosign 3.0.4 imports an Ed25519 key, and then fails to sign a file with it.
  test.each(["P-384", "P-521", "RSA"])("%s signs a file in both formats", async (kind) => {
    const pem = generateKeyPairSync(...keyKinds[kind]).privateKey.export({ type: "pkcs8", format: "pem" });
    const key = await imageTools(workspace).key(kind, pem);
    for (const format of ["bundle", "legacy"]) {
      await key.signFile(folder.write("imported.yaml", text), format);
      expect((await verify("imported.yaml", "--key", key.file, "-o", "json")).json()).toMatchObject([
        { ok: true, signedBy: key.id },
      ]);
      folder.write("imported.yaml", `${text}\n`);
      expect((await verify("imported.yaml", "--key", key.file)).status).toBe(1);
    }
  });
});

describeWith(["corpus"], "Sigstore's own bundles", () => {
  test("name their signer, although their file is no allowlist", async () => {
    const names = readdirSync(corpusPath("sigstore")).filter((name) => name !== "a.txt");
    copyFileSync(corpusPath("sigstore/a.txt"), folder.path("a.txt"));
    const signers = [];
    for (const name of names) {
      folder.write("a.txt.sigstore.json", readFileSync(corpusPath(`sigstore/${name}/bundle.sigstore.json`)));
      const root = corpusPath(`sigstore/${name}/trusted_root.json`);
      const identity = ["--identity", "^https://github.com/sigstore-conformance/.*$", "--issuer", issuer];
      const result = await verify(
        "a.txt",
        ...identity,
        ...(existsSync(root) ? ["--trusted-root", root] : []),
        "-o",
        "json",
      );
      signers.push([result.status, result.json()[0].signedBy]);
    }
    expect(signers).toEqual(Array(5).fill([1, expect.stringMatching(/oidc-beacon.yml@refs\/heads\/main$/)]));
  });
});
