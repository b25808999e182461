import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { FleetReader } from "../../cli/fleet/reader.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { isListening } from "../../infra/processes/ports.ts";
import { decide } from "../../rules/admission/decide.ts";
import { checkBundleSignature } from "../../rules/approvals/image.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { isRecheckDue } from "../../rules/catalog/next-entry.ts";
import { AllowlistIndex } from "../../rules/matching/allowlist-index.ts";
import { cosignKeyFrom } from "../../rules/signatures/cosign-key.ts";
import { FleetView } from "../../rules/status/fleet.ts";
import { compileEntry } from "../../rules/sync/content.ts";
import { limits } from "../../schemas/limits.ts";
import { hallpass } from "../support/command.ts";
import { serve } from "../support/http.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, decideOn, digest, documentsIn, now, pod, workloadOf, yaml } from "../support/objects.ts";
import { steppedPipeline } from "../support/pipeline.ts";
import { imageTools, registryPrograms, startRegistry } from "../support/registry.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["nats-server", ...registryPrograms], "signatures and digests, with cosign and a registry", () => {
  const workspace = testWorkspace();
  const tools = imageTools(workspace);
  let connection;
  let registry;
  let vendor;
  let stranger;
  let it: Awaited<ReturnType<typeof steppedPipeline>>;

  const repository = (path = "vendor/agent") => `${registry.host}/${path}`;
  const listing = (digests, { image = repository(), ...rest } = {}) =>
    yaml(
      allowlist({
        entry: { image },
        containerImageDigests: [{ containerName: "main", imageDigests: [digests].flat() }],
        ...rest,
      }),
    );
  const requiring = (...keys) => ({
    registries: [{ host: registry.host, signedBy: [{ repository: "vendor/*", keys: keys.map(({ file }) => file) }] }],
  });
  async function pushed(sign = undefined, path = undefined) {
    const digest = await tools.push(`${repository(path)}:1`);
    await sign?.(`${repository(path)}@${digest}`);
    return digest;
  }
  async function judged(text, path = "a.yaml") {
    await it.upload(path, text);
    const { content, refusal } = await it.entry(path);
    return { ...content, refused: refusal?.problems.map(({ message }) => message).join("\n") };
  }

  beforeAll(async () => {
    const nats = await startNats(workspace);
    connection = await workspace.connect(nats.url, nats.pipelineCredentials);
    [registry, vendor, stranger] = await Promise.all([
      startRegistry(workspace),
      tools.key("vendor"),
      tools.key("stranger"),
    ]);
  });
  beforeEach(async () => {
    it = await steppedPipeline(connection, requiring(vendor));
  });
  afterAll(() => workspace.close());

  describe.each(["bundle", "legacy"])("an image, in the %s format", (format) => {
    const tagOf = (digest) => `${repository()}:${digest.replace(":", "-")}${format === "legacy" ? ".sig" : ""}`;

    test("is verified if its vendor signed it, whatever else is beside it", async () => {
      const digest = await pushed(async (image) => {
        await stranger.sign(image, format);
        await vendor.sign(image, format);
        await vendor.attest(image, format);
      });
      expect(await judged(listing(digest))).toMatchObject({
        refused: undefined,
        images: [{ repository: repository(), digest, children: [], signedBy: vendor.id }],
      });
    });

    test("is refused with the wrong key", async () => {
      const digest = await pushed((image) => stranger.sign(image, format));
      expect((await judged(listing(digest))).refused).toMatch(/is signed, but by none of the required keys$/);
    });

    test("is refused with another image's signature", async () => {
      const [signed, digest] = [await pushed((image) => vendor.sign(image, format)), await pushed()];
      await tools.crane("copy", tagOf(signed), tagOf(digest));
      expect((await judged(listing(digest))).refused).toMatch(/is for another image$/);
    });

    test("is refused with only an attestation", async () => {
      const digest = await pushed((image) => vendor.attest(image, format));
      if (format === "legacy") await tools.crane("copy", tagOf(digest).replace(/sig$/, "att"), tagOf(digest));
      expect((await judged(listing(digest))).refused).toMatch(/has an attestation, which is not a signature$/);
    });
  });

  test("an attestation that is labelled as a signature is still not one", async () => {
    const digest = await pushed(vendor.attest);
    const [referrer] = await it.clients.registries.get(registry.host).referrers("vendor/agent", digest);
    const { layers } = JSON.parse(await tools.crane("manifest", `${repository()}@${referrer.digest}`));
    const bundle = await tools.crane("blob", `${repository()}@${layers[0].digest}`);
    expect(checkBundleSignature(Buffer.from(bundle), digest, [cosignKeyFrom(readFileSync(vendor.file), "")])).toEqual({
      is: "attestation",
    });
  });

  test("a missing digest and an unsigned image are refused, by line", async () => {
    await it.upload("a.yaml", listing([digest("a"), await pushed()]));
    expect((await it.entry("a.yaml")).refusal.problems).toMatchObject([
      {
        field: "containerImageDigests[0].imageDigests[0]",
        line: expect.any(Number),
        message: expect.stringMatching(/is not in its registry$/),
      },
      { field: "containerImageDigests[0].imageDigests[1]", message: expect.stringMatching(/has no signature$/) },
    ]);
  });

  test("an RSA key works, in both formats", async () => {
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const rsa = await tools.key("rsa", privateKey.export({ type: "pkcs1", format: "pem" }));
    await it.configure(requiring(vendor, rsa));
    const digests = [await pushed(rsa.sign), await pushed((image) => rsa.sign(image, "legacy"))];
    expect((await judged(listing(digests))).images).toMatchObject([{ signedBy: rsa.id }, { signedBy: rsa.id }]);
  });

  test("an index's children are recorded, and a repository without keys needs no signature", async () => {
    const image = repository("own/tool");
    const children = [await pushed(undefined, "own/tool"), await pushed(undefined, "own/tool")];
    await tools.crane(
      "index",
      "append",
      ...children.flatMap((child) => ["-m", `${image}@${child}`]),
      "-t",
      `${image}:all`,
    );
    const digest = await tools.crane("digest", `${image}:all`);
    expect((await judged(listing(digest, { image }))).images).toEqual([{ repository: image, digest, children }]);
  });

  test("a digest in a registry that is not configured is a warning or a refusal, and that registry is never asked", async () => {
    const other = await serve(() => [200]);
    const text = listing(digest("a"), { image: `${other.host}/agent` });
    expect(await judged(text)).toMatchObject({
      refused: undefined,
      images: [],
      warnings: expect.arrayContaining([
        expect.objectContaining({ message: expect.stringContaining("was not checked") }),
      ]),
    });
    await it.configure({ ...requiring(vendor), source: { uncheckedDigests: "refuse" } });
    expect(await judged(text)).toEqual({ refused: expect.stringContaining("is not among those to ask") });
    expect(other.seen).toEqual([]);
  });

  test("a pattern's digests are looked for where image-source says, which cannot overrule a named repository", async () => {
    const [signed, unsigned] = [await pushed(vendor.sign), await pushed(undefined, "own/tool")];
    const from = (path) => ({ "hallpass.io/image-source.main": repository(path) });
    expect((await judged(listing(signed, { image: "^.*/agent$", annotations: from() }))).images).toMatchObject([
      { signedBy: vendor.id },
    ]);
    expect((await judged(listing(unsigned, { annotations: from("own/tool") }))).refused).toContain(
      "is not in its registry",
    );
  });

  test("a source can insist on digests, or on signatures, and its entries then admit nothing by name", async () => {
    const [signed, own] = [await pushed(vendor.sign), await pushed(undefined, "own/tool")];
    await it.configure({ ...requiring(vendor), source: { admitImagesBy: "signature" } });
    expect((await judged(yaml(allowlist()))).refused).toContain("no digest is listed for main");
    expect((await judged(listing(own, { image: repository("own/tool") }))).refused).toContain("no key is configured");

    await judged(listing(signed));
    const allowlists = new AllowlistIndex(compileEntry(await it.entry("a.yaml")).allowlists);
    const admits = (image) =>
      decide(workloadOf(pod({ container: { image } })), { profile: "autopilot", allowlists }, now).allowed;
    expect([`${repository()}:1`, `${repository()}@${own}`, `${repository()}@${signed}`].map(admits)).toEqual([
      false,
      false,
      true,
    ]);
  });

  test("a result is cached by digest and key, and a failure is not", async () => {
    const digest = await pushed();
    expect((await judged(listing(digest))).refused).toContain("has no signature");
    await vendor.sign(`${repository()}@${digest}`);
    expect((await judged(listing(digest))).refused).toBeUndefined();

    const asked = registry.requests();
    expect((await judged(listing(digest), "b.yaml")).images).toHaveLength(1);
    expect(registry.requests()).toBe(asked);

    await it.configure(requiring(stranger));
    await it.reconcile();
    for (const entry of [await it.entry("a.yaml"), await it.entry("b.yaml")]) {
      expect([entry.content, entry.removal.reason]).toEqual([undefined, "untrusted"]);
    }
  });

  test("an outage delays a file, and neither refuses nor uninstalls it", async () => {
    const [first, second] = [await pushed(vendor.sign), await pushed(vendor.sign)];
    await judged(listing(first));
    await registry.stop();
    onTestFinished(() => isListening(Number(registry.host.split(":")[1])).catch(registry.start));

    await it.configure({ ...requiring(vendor, stranger), source: { uncheckedDigests: "refuse" } });
    await it.reconcile();
    const before = await it.entry("a.yaml");
    expect(before).toMatchObject({ trust: it.clients.sources.get("main").trustHash, content: {} });
    await expect(it.upload("a.yaml", listing([first, second]))).rejects.toMatchObject({ code: "unavailable" });
    expect(await it.entry("a.yaml")).toEqual(before);
    expect((await judged(yaml(allowlist()), "needs-no-registry.yaml")).documents).toHaveLength(1);

    await registry.start();
    await expect.poll(() => it.reconcile().then(async () => (await it.entry("a.yaml")).content.images)).toHaveLength(2);
  });

  test("a verdict that a registry may yet change is made again, ever less often", async () => {
    const digest = await pushed();
    await judged(listing(digest));
    const { generation } = await it.entry("a.yaml");
    const due = [0, 1, 2, 3, 4, 5, 359, 360].filter((minutes) =>
      isRecheckDue({ generation, refusal: { upload: { provisional: true } } }, generation + minutes * 60_000, 60_000),
    );
    expect(due).toEqual([1, 2, 4, 360]);

    await vendor.sign(`${repository()}@${digest}`);
    it.clients.now = () => generation + 60_000;
    await it.reconcile();
    const { content, refusal } = await it.entry("a.yaml");
    expect([content.images.length, content.upload.provisional, refusal]).toEqual([1, undefined, undefined]);
  });

  test.each([403, 501])("a %i from the referrers API does not hide a legacy signature", async (status) => {
    const digest = await pushed((image) => vendor.sign(image, "legacy"));
    const proxy = await serve(async ({ url, headers: { accept } }) => {
      if (url.pathname.includes("/referrers/")) return [status];
      const reply = await fetch(`http://${registry.host}${url.pathname}`, { headers: { accept } });
      return [reply.status, Buffer.from(await reply.arrayBuffer())];
    });
    await it.configure({ registries: [{ ...requiring(vendor).registries[0], host: proxy.host }] });
    expect((await judged(listing(digest, { image: `${proxy.host}/vendor/agent` }))).images).toMatchObject([
      { signedBy: vendor.id },
    ]);
  });

  test("status tells why a file is delayed, and reconcile's later hints start no more retries", async () => {
    const down = await serve(() => [503]);
    await it.configure({ registries: [{ host: down.host }] });
    it.bucket.files.set("a.yaml", listing(digest("a"), { image: `${down.host}/agent` }));
    await expect(it.reconcile()).rejects.toThrow("answered 503");
    await it.reconcile();
    const records = await new FleetReader(connection, it.clients.config, it.clients.keys.root).read();
    expect(new FleetView(records).status().files).toMatchObject([
      { state: "delayed", delay: expect.stringContaining("answered 503") },
    ]);
  });

  describe("a signed file", () => {
    const text = yaml(allowlist());
    const signatureBy = (key, format?) => key.signFile(workspace.folder.write("file.yaml", text), format);
    const signWith = (signature) => it.upload("a.yaml.sigstore.json", signature);
    beforeEach(() => it.configure({ source: { signedBy: [vendor.file] } }));

    test.each(["bundle", "legacy"])("is verified, whichever of the two arrives first (%s)", async (format) => {
      const signature = await signatureBy(vendor, format);
      expect((await judged(text)).refused).toBe("the file is not signed");
      await signWith(signature);
      expect((await it.entry("a.yaml")).content.signedBy).toBe(vendor.id);

      await it.upload("b.yaml.sigstore.json", signature);
      expect(await judged(text, "b.yaml")).toMatchObject({ signedBy: vendor.id, refused: undefined });
      expect(await it.entry("b.yaml.sigstore.json")).toBeUndefined();
    });

    test("is refused once changed, and its signed version stays", async () => {
      await signWith(await signatureBy(vendor));
      await judged(text);
      expect(await judged(yaml(allowlist({ name: "changed" })))).toMatchObject({
        refused: "the file was changed after it was signed",
        documents: [{ name: "agent" }],
      });
    });

    test("is refused with a stranger's key, a forged digest, or something that is no signature", async () => {
      const forged = JSON.parse(String(await vendor.signFile(workspace.folder.write("other.yaml", "other"))));
      forged.messageSignature.messageDigest.digest = Buffer.from(sha256(text), "hex").toString("base64");
      for (const [signature, message] of [
        [await signatureBy(stranger), "a key that is not trusted"],
        [await signatureBy(stranger, "legacy"), "its key is not trusted"],
        [JSON.stringify(forged), "a key that is not trusted"],
        ["{}", "not a Sigstore bundle"],
        ["", "not a Sigstore bundle"],
        [" ".repeat(limits.signatureFileBytes + 1), "larger than the limit"],
      ]) {
        await signWith(signature);
        expect(await judged(text)).toEqual({ refused: expect.stringContaining(message) });
      }
    });

    test("goes when its key is withdrawn, even with the bucket down", async () => {
      await signWith(await signatureBy(vendor));
      await judged(text);
      await it.configure({ source: { signedBy: [stranger.file] } });
      it.bucket.isDown = true;
      await expect(it.reconcile()).rejects.toThrow("the bucket is down");
      const { content, removal } = await it.entry("a.yaml");
      expect([content, removal.reason]).toEqual([undefined, "untrusted"]);
      expect(it.events.at(-1)).toMatchObject({
        type: "io.hallpass.removed.v1",
        data: { allowlists: ["agent"], reason: "untrusted" },
      });
    });

    test("all of a key's files go even if nothing can be announced, and the next run announces them", async () => {
      const [paths, signature] = [["a.yaml", "b.yaml"], await signatureBy(vendor)];
      for (const path of paths) {
        await it.upload(`${path}.sigstore.json`, signature);
        await judged(text, path);
      }
      await it.configure({ source: { signedBy: [stranger.file] } });
      const before = it.events.length;
      const down = new Error("NATS is down");
      const publish = vi.spyOn(it.clients.bus, "publish").mockRejectedValue(down);
      await expect(it.reconcile()).rejects.toHaveProperty("errors", [down, down]);
      for (const path of paths) expect((await it.entry(path)).removal.reason).toBe("untrusted");
      publish.mockRestore();
      await it.reconcile();
      expect(it.events.slice(before).filter(({ type }) => type === "io.hallpass.removed.v1")).toMatchObject(
        paths.map((path) => ({ data: { path, allowlists: ["agent"], reason: "untrusted" } })),
      );
    });

    test("an unsigned file goes when its source starts to require signatures", async () => {
      await it.configure({});
      await judged(text);
      await it.configure({ source: { signedBy: [vendor.file] } });
      await it.reconcile();
      expect((await it.entry("a.yaml")).content).toBeUndefined();
    });
  });

  describe("on the command line", () => {
    const env = { ...process.env, DOCKER_CONFIG: workspace.folder.path("no-docker") };
    const run = (...args) => hallpass(args, { env });

    test("verify makes the pipeline's checks", async () => {
      const digest = await pushed(vendor.sign);
      const file = workspace.folder.write("cli/a.yaml", listing(digest));
      await stranger.signFile(file);
      const verify = (...args) => run("verify", dirname(file), "--registry", registry.host, "-o", "json", ...args);

      const passed = await verify("--key", stranger.file, "--image-key", vendor.file);
      expect([passed.status, passed.json()]).toMatchObject([
        0,
        [{ ok: true, signedBy: stranger.id, images: [{ digest, signedBy: vendor.id }] }],
      ]);
      const failed = await verify("--key", vendor.file, "--image-key", stranger.file);
      expect([failed.status, failed.json()[0].errors]).toEqual([
        1,
        [expect.stringContaining("not trusted"), expect.stringContaining("none of the required keys")],
      ]);
    });

    test("verify asks no registry that it was not given, and an outage is no verdict", async () => {
      const down = await serve(() => [503]);
      const file = workspace.folder.write("down.yaml", listing(digest("a"), { image: `${down.host}/agent` }));
      expect(await run("verify", file)).toMatchObject({
        status: 0,
        stderr: expect.stringContaining("was not checked"),
      });
      expect((await run("verify", file, "--require-digests")).status).toBe(1);
      expect(down.seen).toEqual([]);
      expect(await run("verify", file, "--registry", down.host)).toMatchObject({
        status: 2,
        stderr: expect.stringContaining("answered 503"),
      });
    });

    test("generate --strict resolves tags, in the named registries only", async () => {
      const [digest, other] = [await pushed(), await serve(() => [200])];
      const manifest = (name, image) => workspace.folder.write(name, yaml(pod({ container: { image } })));
      const generate = (image) => run("generate", manifest("pod.yaml", image), "--strict", "--registry", registry.host);

      const { stdout, stderr } = await generate(`${repository()}:1`);
      expect(stderr).toContain(`write ${repository()}:1@${digest}`);
      const admits = (image) => decideOn(pod({ container: { image } }), documentsIn(stdout)).allowed;
      expect([`${repository()}:1@${digest}`, `${repository()}:1`].map(admits)).toEqual([true, false]);

      const containers = [`${repository()}:1`, `${repository("second")}:1`].map((image, at) => ({
        name: `c${at}`,
        image,
      }));
      const both = workspace.folder.write("both.yaml", yaml(pod({ containers })));
      const second = await pushed(undefined, "second");
      const resolved = await run("generate", both, "--strict", "--registry", registry.host);
      expect(resolved.stderr).toContain(`write ${repository()}:1@${digest} and ${repository("second")}:1@${second}`);

      expect(await generate(`${repository()}:absent`)).toMatchObject({
        status: 2,
        stdout: "",
        stderr: expect.stringContaining("no such tag"),
      });
      expect((await generate(`${other.host}/agent:1`)).stderr).toContain("gives no digest");
      expect(other.seen).toEqual([]);
    });
  });
});
