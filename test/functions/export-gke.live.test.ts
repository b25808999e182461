import { beforeEach, expect, onTestFinished, test } from "vitest";
import { FleetReader } from "../../cli/fleet/reader.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { FleetView } from "../../rules/status/fleet.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { unitMs } from "../../schemas/time.ts";
import { startGcs } from "../support/gcs.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, digest, documentsIn, generated, now, pod, yaml } from "../support/objects.ts";
import { steppedPipeline } from "../support/pipeline.ts";
import { suiteNats } from "../support/suite-nats.ts";

describeWith(["nats-server"], "export-gke", () => {
  const nats = suiteNats();
  let gcs;
  let it: Awaited<ReturnType<typeof steppedPipeline>>;

  const file = (name, annotations?) => yaml(allowlist({ name, annotations }));
  const exporting = (fields = {}) => ({
    exports: [{ name: "gke", url: "gs://out/verified", endpoint: gcs.url, ...fields }],
  });
  const copies = () =>
    Object.fromEntries(
      [...gcs.buckets.get("out")].map(([path, { bytes }]) => [
        path,
        documentsIn(bytes).map(({ metadata }) => metadata.name),
      ]),
    );
  async function shown() {
    await it.reconcile();
    const records = await new FleetReader(nats.connection, it.clients.config, it.clients.keys.root).read();
    return new FleetView(records).status().files.flatMap(({ exports }) => exports);
  }

  beforeEach(async () => {
    gcs = await startGcs(onTestFinished, ["out"]);
    it = await steppedPipeline(nats.connection, exporting());
  });

  test("copies what is verified, keeps the last good version, and removes what is deleted", async () => {
    await it.upload("team/a.json", JSON.stringify(allowlist({ name: "a" })));
    await it.upload("team/a.json", "[");
    await it.upload("never.yaml", "[");
    expect(copies()).toEqual({ "verified/main/team/a.json.yaml": ["a"] });
    expect(await shown()).toEqual([{ export: "gke", state: "exported, unconfirmed", notes: [] }]);
    await it.upload("team/a.json");
    expect(copies()).toEqual({});
  });

  test("skips what is limited to namespaces, by itself or by a binding, unless that is waived", async () => {
    const bindings = [{ path: "bound/*", namespaces: ["tools"] }];
    await it.configure({ ...exporting(), bindings });
    await it.upload("a.yaml", `${file("open")}---\n${file("limited", { "hallpass.io/namespaces": "tools" })}`);
    await it.upload("bound/b.yaml", file("bound"));
    expect(copies()).toEqual({ "verified/main/a.yaml": ["open"] });
    expect(await shown()).toMatchObject([
      { notes: [expect.stringContaining("limited is skipped")] },
      { state: "skipped" },
    ]);

    await it.configure({ ...exporting({ waive: ["namespaces"] }), bindings });
    await it.reconcile();
    expect(copies()).toEqual({
      "verified/main/a.yaml": ["open"],
      "verified/main/a_limited.yaml": ["limited"],
      "verified/main/bound/b.yaml": ["bound"],
    });
  });

  test("exports what generate writes only while exact is waived, and status says so", async () => {
    await it.configure(exporting({ waive: ["namespaces", "images", "ports"] }));
    await it.upload("a.yaml", yaml(generated(pod())));
    expect(await shown()).toMatchObject([
      { state: "skipped", notes: [expect.stringContaining("add exact to the export's waive")] },
    ]);
    expect(copies()).toEqual({});

    await it.configure(exporting({ waive: ["exact"] }));
    expect(await shown()).toEqual([{ export: "gke", state: "exported, unconfirmed", notes: [] }]);
    expect(gcs.text("out", "verified/main/a.yaml")).not.toContain("hallpass");

    await it.configure(exporting());
    await it.reconcile();
    expect(copies()).toEqual({});
  });

  test("gives each allowlist of a file an object, which stays put until that allowlist goes", async () => {
    const several = (...names) => names.map((name) => file(name)).join("---\n");
    await it.upload("ab.yaml", file("neighbour"));
    await it.upload("a.yaml", several("x", "y", "z"));
    const others = { "verified/main/ab.yaml": ["neighbour"], "verified/main/a_y.yaml": ["y"] };
    expect(copies()).toEqual({ ...others, "verified/main/a.yaml": ["x"], "verified/main/a_z.yaml": ["z"] });

    gcs.seen.length = 0;
    await it.reconcile();
    expect(gcs.seen).toHaveLength(1);
    await it.revoke("x");
    await it.upload("a.yaml", several("x", "y"));
    expect(copies()).toEqual(others);
    expect(gcs.seen.filter(({ method }) => method === "POST")).toEqual([]);

    await it.loseNats();
    await it.upload("a.yaml", several("w"));
    await it.reconcile();
    expect(copies()).toEqual({ "verified/main/ab.yaml": ["neighbour"], "verified/main/a.yaml": ["w"] });
  });

  test("a stranger's object in one allowlist's place holds back neither the others nor their removal", async () => {
    gcs.put("out", "verified/main/a.yaml", file("theirs"));
    await it.upload("a.yaml", `${file("x")}---\n${file("y")}`);
    expect(copies()).toEqual({ "verified/main/a.yaml": ["theirs"], "verified/main/a_y.yaml": ["y"] });
    const { metadata } = gcs.buckets.get("out").get("verified/main/a_y.yaml").resource;
    gcs.put("out", "verified/main/a_backup.yaml", file("y"), metadata);

    await it.revoke("y");
    expect(await shown()).toMatchObject([{ state: "failed" }]);
    expect(copies()).toEqual({ "verified/main/a.yaml": ["theirs"], "verified/main/a_backup.yaml": ["y"] });
  });

  test("rewrites a recorded copy whose content is not what it would write now", async () => {
    const text = file("a", { "hallpass.io/reason": "Logs" });
    await it.upload("a.yaml", text);
    const object = gcs.buckets.get("out").get("verified/main/a.yaml");
    const written = object.bytes.toString();
    object.bytes = Buffer.from(text);
    object.resource.metadata["hallpass-sha256"] = sha256(text);

    await it.reconcile();
    expect(gcs.text("out", "verified/main/a.yaml")).toBe(written);
    expect(written).not.toBe(text);
  });

  test("removes an allowlist when it expires, after announcing that once a day", async () => {
    it.clients.now = () => now;
    await it.upload("a.yaml", file("a", { "hallpass.io/expires": "2027-01-20" }));
    for (const days of [0, 0, 1]) {
      it.clients.now = () => now + days * unitMs.d;
      await it.reconcile();
    }
    expect(it.events.filter(({ type }) => type.includes("expiring"))).toHaveLength(2);
    expect(Object.keys(copies())).toHaveLength(1);

    it.clients.now = () => now + 7 * unitMs.d;
    await it.reconcile();
    expect(copies()).toEqual({});
  });

  test("repairs a copy that was altered or deleted, and drops one that is no longer covered", async () => {
    for (const name of ["a", "b", "c"]) await it.upload(`${name}.yaml`, file(name));
    const objects = gcs.buckets.get("out");
    gcs.put("out", "verified/main/a.yaml", file("altered"), objects.get("verified/main/a.yaml").resource.metadata);
    objects.delete("verified/main/b.yaml");
    await it.configure(exporting({ paths: ["a.yaml", "b.yaml"] }));
    await it.reconcile();
    expect(copies()).toEqual({ "verified/main/a.yaml": ["a"], "verified/main/b.yaml": ["b"] });

    gcs.seen.length = 0;
    await it.reconcile();
    expect(gcs.seen).toHaveLength(1);
  });

  test("never changes an object that it did not write, and says so", async () => {
    gcs.put("out", "verified/main/a.yaml", file("theirs"));
    await it.upload("a.yaml", file("ours"));
    expect(await shown()).toMatchObject([{ state: "failed", notes: [expect.stringContaining("is not ours")] }]);
    await it.upload("a.yaml");
    expect(copies()).toEqual({ "verified/main/a.yaml": ["theirs"] });
  });

  async function empty() {
    it.bucket.files.clear();
    await it.reconcile();
  }
  const names = () => Object.values(copies()).flat().sort();

  test("keeps an emptied source's copies until its hold has passed by NATS's clock", async () => {
    for (const name of ["a", "b"]) await it.upload(`${name}.yaml`, file(name));
    await empty();
    const hint = (path, hours) => ({
      ...it.message(subjects.exports, { version: 1, export: "gke", source: "main", path }),
      storedAt: Date.now() + hours * unitMs.h,
    });
    it.clients.now = () => Date.now() + 2 * unitMs.d;
    await it.drain(hint("a.yaml", 23), hint("b.yaml", 25));
    expect(names()).toEqual(["a"]);
    await it.reconcile();
    expect(names()).toEqual([]);
  });

  test("a file that returns and is then deleted is not held, and nor is any with hold: 0", async () => {
    for (const name of ["a", "b"]) await it.upload(`${name}.yaml`, file(name));
    await empty();
    await it.upload("a.yaml", file("a"));
    await it.upload("a.yaml");
    expect(names()).toEqual(["b"]);
    await it.configure({ ...exporting(), source: { hold: "0s" } });
    await it.reconcile();
    expect(names()).toEqual([]);
  });

  test("a held copy goes when it is revoked, altered or expires, or its source's trust changes", async () => {
    it.clients.now = () => now;
    await it.configure({ ...exporting(), source: { hold: "30d" } });
    const pinned = allowlist({ name: "pinned", entry: { image: `agent@${digest("a")}` } });
    await it.upload("a.yaml", [file("named"), yaml(pinned), file("kept")].join("---\n"));
    await it.upload("b.yaml", file("expiring", { "hallpass.io/expires": "2027-01-20" }));
    await it.upload("c.yaml", file("altered"));
    await empty();
    expect(names()).toEqual(["altered", "expiring", "kept", "named", "pinned"]);

    await it.revoke("named");
    await it.revoke(digest("a"));
    expect(names()).toEqual(["altered", "expiring", "kept"]);
    const { metadata } = gcs.buckets.get("out").get("verified/main/c.yaml").resource;
    gcs.put("out", "verified/main/c.yaml", file("altered"), metadata);
    it.clients.now = () => now + 7 * unitMs.d;
    await it.reconcile();
    expect(names()).toEqual(["kept"]);
    await it.configure({ ...exporting(), source: { hold: "30d", kinds: [] } });
    await it.reconcile();
    expect(names()).toEqual([]);
  });

  test("with NATS's data lost too, an emptied source's copies stay only while nothing is revoked", async () => {
    await it.upload("a.yaml", file("a"));
    await it.loseNats();
    await empty();
    await it.reconcile();
    expect(names()).toEqual(["a"]);
    await it.revoke("unrelated");
    expect(names()).toEqual([]);
  });

  test("removes nothing while the catalog is being rebuilt", async () => {
    await it.upload("a.yaml", file("a"));
    const { bucket } = it;
    it = await steppedPipeline(nats.connection, exporting());
    it.bucket.files.set("a.yaml", bucket.files.get("a.yaml"));
    await it.deliver(it.message(subjects.exports, { version: 1, export: "gke", source: "main", path: "a.yaml" }));
    await it.reconcile();
    expect([copies(), gcs.seen.filter(({ method }) => method === "DELETE")]).toEqual([
      { "verified/main/a.yaml": ["a"] },
      [],
    ]);
  });
});
