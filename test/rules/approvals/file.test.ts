import { existsSync, readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { checkFileSignatures, signatureIdsOf } from "../../../rules/approvals/file.ts";
import { approvalProblems } from "../../../rules/approvals/quorum.ts";
import { identitySigner } from "../../../rules/approvals/signers.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { isSignedWith } from "../../../rules/signatures/cosign-key.ts";
import { signatureId } from "../../../rules/signatures/signature-id.ts";
import { publicTrustedRoot, trustedRootFrom } from "../../../rules/signatures/trusted-root.ts";
import { limits } from "../../../schemas/limits.ts";
import { approver, keyedBundle, keyKinds, negated, reencodings } from "../../support/approvers.ts";
import { corpusPath } from "../../support/corpus.ts";
import { describeWith } from "../../support/needs.ts";
import { issuer, mockSigstore, workflow } from "../../support/sigstore.ts";

const text = Buffer.from("kind: WorkloadAllowlist\n");
const [sigstore, other] = [await mockSigstore(), await mockSigstore()];

const fileWith = (signatures, bytes = text) => ({
  bytes,
  signatures: signatures.map((it, at) => ({
    name: `a.yaml.${at}.sigstore.json`,
    bytes: Buffer.from(typeof it === "string" || Buffer.isBuffer(it) ? it : JSON.stringify(it)),
  })),
});

/** Who signed, or else what is wrong. */
function outcome(signature, signers = [sigstore.signer()], bytes = text) {
  const { approvals, faults } = checkFileSignatures(fileWith([signature], bytes), signers);
  return approvals[0]?.signedBy ?? faults[0].message;
}

describe.each(Object.keys(keyKinds))("a %s key", (kind) => {
  const [key, stranger] = [approver("key", kind), approver("stranger", kind)];

  test.each(["sha256", "sha384", "sha512"])("signs with %s, in both layouts", (hash) => {
    for (const signature of [key.sign(text, hash), { base64Signature: key.signBytes(text, hash).toString("base64") }]) {
      expect(outcome(signature, [stranger.signer, key.signer])).toBe(key.signer.id);
      expect(outcome(signature, [key.signer], Buffer.from("other"))).toContain("changed after it was signed");
      expect(outcome(signature, [stranger.signer])).toContain("is not trusted");
    }
  });

  test("makes a signature that no other encoding gives a new id", () => {
    const signature = key.signBytes(text);
    const zero = Buffer.alloc(1);
    const variants = [
      Buffer.concat([zero, signature]),
      Buffer.concat([signature, zero]),
      Buffer.concat([Buffer.from([0x30, 0x81]), signature.subarray(1)]),
      Buffer.concat([Buffer.from([0x30, signature[1] + 1, 2, signature[3] + 1, 0]), signature.subarray(4)]),
      ...(kind.startsWith("P-") ? [negated(signature, kind)] : []),
    ];
    const good = [signature, ...variants].filter((bytes) => isSignedWith(key.signer.key, { message: text, bytes }));
    expect(good).toHaveLength(kind.startsWith("P-") ? 2 : 1);
    expect(new Set(good.map((it) => signatureId(text, it))).size).toBe(1);
  });
});

test("an Ed25519 signature does not verify with the group's order added to it", () => {
  const key = approver("key", "Ed25519");
  const signature = key.signBytes(text);
  const s = BigInt(`0x${Buffer.from(signature.subarray(32)).reverse().toString("hex")}`);
  const larger = (s + 2n ** 252n + 27742317777372353535851937790883648493n).toString(16).padStart(64, "0");
  const forged = Buffer.concat([signature.subarray(0, 32), Buffer.from(larger, "hex").reverse()]);
  expect(outcome(keyedBundle(text, forged), [key.signer])).toContain("not trusted");
});

test("SHA-1 is not taken", () => {
  const key = approver("key", "RSA");
  expect(outcome(keyedBundle(text, key.signBytes(text, "sha1")), [key.signer])).toContain("not trusted");
});

test("a signature has one id in every layout, and a second signing has another", () => {
  const key = approver("key");
  const layouts = Object.values(reencodings(key.sign(text)));
  expect(new Set(layouts.map((it) => outcome(it, [key.signer])))).toEqual(new Set([key.signer.id]));
  expect(new Set(signatureIdsOf(fileWith(layouts))).size).toBe(1);
  expect(new Set(signatureIdsOf(fileWith([...layouts, key.sign(text)]))).size).toBe(2);
});

describe("a keyless signature", () => {
  test.each([
    ["a bundle", () => sigstore.signFile(text)],
    ["a bundle with a timestamp too", () => sigstore.signFile(text, { timestamp: true })],
    ["the older layout", () => sigstore.signFileTheOldWay(text)],
    ["provenance", () => sigstore.signDigest(sha256(text), { predicateType: "https://slsa.dev/provenance/v1" })],
  ])("counts as %s, and only for its own file", async (_, sign) => {
    const signature = await sign();
    expect(outcome(signature)).toBe(workflow);
    expect(outcome(signature, [sigstore.signer({ identity: "^https://github.com/example/.+$" })])).toBe(workflow);
    expect(outcome(signature, undefined, Buffer.from("other"))).toMatch(/changed after|made for other content/);
  });

  const edited = (edit, options?) => async () => {
    const bundle = await sigstore.signFile(text, options);
    await edit(bundle.verificationMaterial, bundle);
    return bundle;
  };
  const fromOther = async (options?) => (await other.signFile(text, options)).verificationMaterial;
  const fromAnotherSigning = async (options?) => (await sigstore.signFile(text, options)).verificationMaterial;

  test.each([
    ["another identity", () => sigstore.signFile(text, { as: `${workflow}2` }), `not trusted: ${workflow}2, of the`],
    ["another issuer", () => sigstore.signFile(text, { by: "https://ci.example" }), "the issuer https://ci.example"],
    ["another Sigstore", () => other.signFile(text), "from an authority that is not trusted"],
    ["an expired certificate", () => sigstore.signFile(text, { lateMs: 11 * 60_000 }), "had expired"],
    ["the same, in the older layout", () => sigstore.signFileTheOldWay(text, { lateMs: 11 * 60_000 }), "had expired"],
    [
      "the same, by a timestamp",
      () => sigstore.signFile(text, { lateMs: 11 * 60_000, log: false, timestamp: true }),
      "had expired",
    ],
    ["no log entry or timestamp", () => sigstore.signFile(text, { log: false }), "neither a dated log entry"],
    ["the same, in the older layout", () => sigstore.signFileTheOldWay(text, { log: false }), "neither a dated"],
    ["a log entry with no date", edited((it) => delete it.tlogEntries[0].inclusionPromise), "neither a dated"],
    [
      "a date that was moved into the certificate's life",
      edited((it) => Object.assign(it.tlogEntries[0], { integratedTime: it.tlogEntries[0].integratedTime - 660 }), {
        lateMs: 11 * 60_000,
      }),
      "log entry is bad",
    ],
    [
      "another signature's log entry",
      edited(async (it) => Object.assign(it, { tlogEntries: (await fromAnotherSigning()).tlogEntries })),
      "log entry is bad",
    ],
    [
      "another log's entry",
      edited(async (it) => Object.assign(it, { tlogEntries: (await fromOther()).tlogEntries })),
      "from a log that is not trusted",
    ],
    [
      "another signature's timestamp",
      edited(
        async (it) => {
          it.timestampVerificationData = (await fromAnotherSigning({ timestamp: true })).timestampVerificationData;
        },
        { log: false },
      ),
      "timestamp is bad",
    ],
    [
      "another signature's certificate",
      edited(async (it) => Object.assign(it, { certificate: (await fromAnotherSigning()).certificate })),
      "signature is bad",
    ],
    [
      "a certificate whose identity was edited",
      edited(
        ({ certificate }) => {
          certificate.rawBytes = btoa(atob(certificate.rawBytes).replace("/eyample/", "/example/"));
        },
        { as: workflow.replace("example", "eyample") },
      ),
      "from an authority that is not trusted",
    ],
    ["a damaged certificate", edited((it) => Object.assign(it.certificate, { rawBytes: "AAAA" })), "is damaged"],
    [
      "a flood of log entries",
      edited((it) => Object.assign(it, { tlogEntries: Array(100).fill(it.tlogEntries[0]) })),
      "is damaged",
    ],
    [
      "a scan's attestation",
      () => sigstore.signDigest(sha256(text), { predicateType: "https://example.com/scan" }),
      "an attestation",
    ],
  ])("is refused with %s", async (_, sign, message) => {
    expect(outcome(await sign())).toContain(message);
  });

  test("needs a log entry, unless the trusted root has no log, and then a timestamp", async () => {
    const [stamped, bare] = await Promise.all(
      [true, false].map((timestamp) => sigstore.signFile(text, { timestamp, log: false })),
    );
    const withNoLog = [sigstore.signer({}, sigstore.rootOf({ tlogs: [] }))];
    expect(outcome(stamped)).toBe("its signature is not in the transparency log");
    expect(outcome(stamped, withNoLog)).toBe(workflow);
    expect(outcome(bare, withNoLog)).toContain("nor a timestamp");
  });

  test("needs a certificate log, unless the trusted root has none", async () => {
    const under = (fields) => [sigstore.signer({}, sigstore.rootOf(fields))];
    const signature = await sigstore.signFile(text);
    expect(outcome(signature, under({ ctlogs: other.json.ctlogs }))).toContain("in no certificate log");
    expect(outcome(await sigstore.signFile(text, { certificateLog: false }))).toContain("in no certificate log");
    expect(outcome(await sigstore.signFile(text, { certificateLog: false }), under({ ctlogs: [] }))).toBe(workflow);
  });

  test("does not count from an authority that had been retired", async () => {
    const [authority] = sigstore.json.certificateAuthorities;
    const retired = { ...authority, validFor: { start: new Date(0), end: new Date(Date.now() - 60_000) } };
    const signers = [sigstore.signer({}, sigstore.rootOf({ certificateAuthorities: [retired] }))];
    expect(outcome(await sigstore.signFile(text), signers)).toContain("from an authority that is not trusted");
  });

  test("and a keyed one do not pass for each other", async () => {
    const key = approver("key");
    expect(outcome(await sigstore.signFile(text), [key.signer])).toContain("only keys are trusted");
    expect(outcome(key.sign(text))).toContain("a key that is not trusted");
  });
});

describe("approvals", () => {
  const [alice, bob, carol] = ["alice", "bob", "carol"].map((name) => approver(name));
  function problems(signatures, fileSigners = [alice.signer, bob.signer, carol.signer], approvals = 2) {
    const checked = checkFileSignatures(fileWith(signatures), fileSigners);
    return approvalProblems(checked.approvals, checked.faults, { fileSigners, approvals }).map((it) => it.message);
  }

  test("a file says whom it has, and whom it waits for", () => {
    expect(problems([])).toEqual([
      "the file has 0 of the 2 approvals that it needs, and waits for 2 of alice, bob and carol",
    ]);
    expect(problems([bob.sign(text), carol.sign("earlier")])).toEqual([
      "the file has 1 of the 2 approvals that it needs, from bob, and waits for alice or carol",
      "by a.yaml.1.sigstore.json, the file was changed after it was signed",
    ]);
    expect(problems([bob.sign(text)], undefined, 3)[0]).toContain("waits for alice and carol");
    expect(problems(["junk", bob.sign(text), carol.sign("earlier"), alice.sign(text)])).toEqual([]);
  });

  test("one signer counts once, however often and by whichever of their keys they sign", () => {
    const spare = approver("alice");
    const signatures = [alice.sign(text), alice.sign(text), spare.sign(text)];
    expect(problems(signatures, [alice.signer, spare.signer, bob.signer])[0]).toContain("1 of the 2");
  });

  test("a pattern is one signer, and nobody counts both under it and as themselves", async () => {
    const team = sigstore.signer({ name: "team", identity: "^.+@example\\.com$" });
    const signers = [team, alice.signer, sigstore.signer({ name: "alice", identity: "alice@example.com" })];
    const [byAlice, byDan, byEve] = await Promise.all(
      ["alice", "dan", "eve"].map((name) => sigstore.signFile(text, { as: `${name}@example.com` })),
    );
    expect(problems([byDan, byEve], signers)[0]).toContain("from team, and waits for alice");
    expect(problems([byAlice, alice.sign(text)], signers)[0]).toContain("from alice, and waits for team");
    expect(problems([byAlice, byDan], signers)).toEqual([]);
  });

  test("too many signatures are refused unread", () => {
    const signatures = Array(limits.signaturesPerFile + 1).fill(alice.sign(text));
    expect(problems(signatures, undefined, 1)).toEqual(["the file has more signatures than the limit of 16"]);
    expect(problems(signatures.slice(1), undefined, 1)).toEqual([]);
  });
});

describeWith(["corpus"], "Sigstore's own bundles", () => {
  const read = (path) => readFileSync(corpusPath(`sigstore/${path}`));
  const identity =
    "https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon/.github/workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main";

  test("each verifies, and none for another file, identity or root", async () => {
    const folders = readdirSync(corpusPath("sigstore")).filter((name) => name !== "a.txt");
    expect(folders).toHaveLength(5);
    for (const folder of folders) {
      const [file, bundle, rootFile] = [
        read("a.txt"),
        read(`${folder}/bundle.sigstore.json`),
        `${folder}/trusted_root.json`,
      ];
      const hasOwnRoot = existsSync(corpusPath(`sigstore/${rootFile}`));
      const root = hasOwnRoot ? trustedRootFrom(read(rootFile), rootFile) : await publicTrustedRoot();
      const signers = [identitySigner({ identity, issuer }, root)];
      expect(outcome(bundle, signers, file), folder).toBe(identity);
      expect(outcome(bundle, signers, text)).toContain("changed after it was signed");
      expect(outcome(bundle, [sigstore.signer({}, root)], file)).toContain(`not trusted: ${identity}`);
      expect(outcome(bundle, [sigstore.signer({ identity })], file)).toContain("an authority that is not trusted");
    }
  });

  test("one verifies in the older layout too", async () => {
    const { messageSignature, verificationMaterial } = JSON.parse(String(read("happy-path-v0.3/bundle.sigstore.json")));
    const [{ canonicalizedBody: body, integratedTime, logIndex, logId, inclusionPromise }] =
      verificationMaterial.tlogEntries;
    const logID = Buffer.from(logId.keyId, "base64").toString("hex");
    const older = {
      base64Signature: messageSignature.signature,
      cert: JSON.parse(atob(body)).spec.signature.publicKey.content,
      rekorBundle: {
        SignedEntryTimestamp: inclusionPromise.signedEntryTimestamp,
        Payload: { body, integratedTime: Number(integratedTime), logIndex: Number(logIndex), logID },
      },
    };
    const signers = [identitySigner({ identity, issuer }, await publicTrustedRoot())];
    expect(outcome(older, signers, read("a.txt"))).toBe(identity);
  });
});
