import { generateKeyPairSync } from "node:crypto";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { keyKinds } from "../support/approvers.ts";
import { hallpass } from "../support/command.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, yaml } from "../support/objects.ts";
import { steppedPipeline } from "../support/pipeline.ts";
import { imageTools, pushBlankImages, pushBundle, registryPrograms, startRegistry } from "../support/registry.ts";
import { issuer, mockSigstore, workflow } from "../support/sigstore.ts";
import { suiteNats } from "../support/suite-nats.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["nats-server", ...registryPrograms], "images' signers, with cosign and a registry", () => {
  const [nats, workspace] = [suiteNats(), testWorkspace()];
  const [tools, { folder }] = [imageTools(workspace), workspace];
  let [registry, second, sigstore] = [undefined, undefined, undefined];
  let it: Awaited<ReturnType<typeof steppedPipeline>>;

  const repository = () => `${registry.host}/vendor/agent`;
  const pushed = async () => (await pushBlankImages(registry.host, "vendor/agent", 1))[0];
  const listing = (digest) =>
    yaml(
      allowlist({
        entry: { image: repository() },
        containerImageDigests: [{ containerName: "main", imageDigests: [digest] }],
      }),
    );
  const settings = (rule = {}, root = sigstore.json) => ({
    source: { admitImagesBy: "signature" },
    trustedRoot: folder.write("root.json", JSON.stringify(root)),
    registries: [
      { host: registry.host, signedBy: [{ repository: "vendor/*", keys: [{ identity: workflow, issuer }], ...rule }] },
      { host: second.host },
    ],
  });
  async function judged(digest, path = "a.yaml") {
    await it.upload(path, listing(digest));
    const { content, refusal } = await it.entry(path);
    return refusal?.problems[0].message ?? content.images[0].signedBy;
  }

  /** Each puts a keyless signature for `of` beside an image. */
  const formats = {
    bundle: async (digest, options = {}, of = digest) =>
      pushBundle(registry.host, "vendor/agent", digest, await sigstore.signDigest(of, options)),
    async legacy(digest, options = {}, of = digest) {
      const parts = await sigstore.signDigestTheOldWay(of, options);
      const flags = Object.entries(parts).flatMap(([name, bytes]) =>
        bytes ? [`--${name}`, folder.write(name, bytes)] : [],
      );
      await tools.cosign("attach", "signature", ...flags, `${repository()}@${digest}`);
    },
  };

  beforeAll(async () => {
    [registry, second, sigstore] = await Promise.all([
      startRegistry(workspace),
      startRegistry(workspace),
      mockSigstore(),
    ]);
  });
  beforeEach(async () => {
    it = await steppedPipeline(nats.connection, settings());
  });
  afterAll(() => workspace.close());

  describe.each(Object.keys(formats))("in the %s format", (format) => {
    test.each([
      ["its vendor's identity", {}, workflow],
      ["a timestamp too", { timestamp: true }, workflow],
      ["only a timestamp", { log: false, timestamp: true }, "not in the transparency log"],
      ["another identity", { as: "eve@example.com" }, "an identity that is not trusted: eve@example.com"],
      ["another issuer", { by: "https://ci.example" }, "of the issuer https://ci.example"],
      ["an expired certificate", { lateMs: 3_600_000 }, "had expired"],
      ["no log entry", { log: false }, "neither a dated log entry nor a timestamp"],
    ])("an image is judged with %s", async (_, options, outcome) => {
      const digest = await pushed();
      await formats[format](digest, options);
      expect(await judged(digest)).toEqual(outcome === workflow ? workflow : expect.stringContaining(outcome));
    });

    test("another image's signature does not count", async () => {
      const digest = await pushed();
      await formats[format](digest, {}, await pushed());
      expect(await judged(digest)).toContain("is for another image");
    });

    test("signatures are read from the repository that cosign was told to put them in", async () => {
      const [digest, key, signatureRepository] = [
        await pushed(),
        await tools.key(format),
        `${second.host}/vendor/signatures`,
      ];
      await key.sign(`${repository()}@${digest}`, format, { COSIGN_REPOSITORY: signatureRepository });
      await it.configure(settings({ keys: [key.file] }));
      expect(await judged(digest)).toContain("has no signature");
      await it.configure(settings({ keys: [key.file], signatureRepository }));
      await it.reconcile();
      expect((await it.entry("a.yaml")).content.images).toMatchObject([{ signedBy: key.id }]);

      const flags = [
        "--registry",
        registry.host,
        "--registry",
        second.host,
        "--signature-repository",
        signatureRepository,
      ];
      expect((await verify(digest, ...flags, "--image-key", key.file)).status).toBe(0);
    });

    test.each(["P-384", "P-521", "RSA"])("a %s key works", async (kind) => {
      const { privateKey } = generateKeyPairSync(...keyKinds[kind]);
      const [digest, key] = [
        await pushed(),
        await tools.key(`${kind}-${format}`, privateKey.export({ type: "pkcs8", format: "pem" })),
      ];
      await key.sign(`${repository()}@${digest}`, format);
      await it.configure(settings({ keys: [{ name: "vendor", key: key.file }] }));
      expect(await judged(digest)).toBe(key.id);
    });
  });

  test("provenance does not vouch for an image", async () => {
    const digest = await pushed();
    await formats.bundle(digest, { predicateType: "https://slsa.dev/provenance/v1" });
    expect(await judged(digest)).toContain("has an attestation, which is not a signature");
  });

  test("a result is kept for as long as its identity, issuer and authority are trusted, and no longer", async () => {
    const digest = await pushed();
    await formats.bundle(digest);
    await judged(digest);
    await registry.stop();
    expect(await judged(digest, "b.yaml")).toBe(workflow);
    await it.configure(settings({ keys: [{ identity: "^https://github\\.com/example/.+$", issuer }] }));
    await it.reconcile();
    expect(await judged(digest)).toBe(workflow);
    await registry.start();

    for (const [changed, message] of [
      [() => settings({ keys: [{ identity: workflow, issuer: "https://ci.example" }] }), "is not trusted"],
      [async () => settings({}, (await mockSigstore()).json), "an authority that is not trusted"],
    ]) {
      await it.configure(await changed());
      await it.reconcile();
      expect([await judged(digest), (await it.entry("a.yaml")).content]).toEqual([
        expect.stringContaining(message),
        undefined,
      ]);
    }
  });

  test("verify takes an image's identity", async () => {
    const digest = await pushed();
    await formats.bundle(digest);
    const flags = ["--registry", registry.host, "--trusted-root", folder.path("root.json"), "--image-issuer", issuer];
    expect((await verify(digest, ...flags, "--image-identity", workflow)).json()).toMatchObject([
      { ok: true, images: [{ digest, signedBy: workflow, certificate: { issuer } }] },
    ]);
    expect((await verify(digest, ...flags, "--image-identity", `${workflow}2`)).status).toBe(1);
  });

  function verify(digest, ...flags) {
    const env = { ...process.env, DOCKER_CONFIG: folder.path("no-docker") };
    return hallpass(["verify", folder.write("a.yaml", listing(digest)), ...flags, "-o", "json"], { env });
  }
});
