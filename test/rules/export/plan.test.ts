import { RE2JS } from "re2js";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { ExportPlan } from "../../../rules/export/plan.ts";
import { exportConfig } from "../../../schemas/config/source-config.ts";
import { allowlistBody } from "../../../schemas/documents/allowlist.ts";
import { digestsOnly } from "../../../schemas/records/catalog.ts";
import { entryWith } from "../../support/drift.ts";
import { gkeExemptions, gkeSchema } from "../../support/gke.ts";
import { allowlist, digest, documentsIn, generated, image, now, pod, yaml } from "../../support/objects.ts";

const waivers = exportConfig.shape.waive.unwrap().element.options;
const annotated = (name: string, value: string, rest = {}) =>
  allowlist({ annotations: { [`hallpass.io/${name}`]: value }, ...rest });

function exported(documents, waive = [], { binding = undefined, requires = [], path = "a.yaml" } = {}) {
  const bindings = binding ? [{ path: "*", ...binding }] : [];
  const config = { sources: [{ name: "bucket", url: "s3://b", default: true }], bindings };
  const plan = new ExportPlan(exportConfig.parse({ name: "gke", url: "gs://out/folder", waive }), config);
  const entry = entryWith(path, ...[documents].flat());
  entry.content.requires = requires;
  const { copies, skipped } = plan.choose(entry, [], now);
  return {
    paths: copies.map(({ path }) => path),
    copy: copies[0] && documentsIn(yaml(copies[0].document))[0],
    reason: skipped[0]?.reason,
  };
}

describe("what would be wider on GKE", () => {
  const exact = generated(pod());

  test.each([
    ["exact", "its exact pod", exact, {}],
    ["namespaces", "its namespaces", annotated("namespaces", "tools"), {}],
    ["namespaces", "the namespaces of its binding", allowlist(), { binding: { namespaces: ["tools"] } }],
    ["holders", "its requesters", annotated("requesters", "group:platform"), {}],
    ["ports", "its host ports", annotated("limits", '{"autogke-no-host-port": [9100]}'), {}],
    ["fields", "hostUsers: false", allowlist({ criteria: { hostUsers: false } }), {}],
    [
      "fields",
      "its fsGroupChangePolicy",
      allowlist({ criteria: { securityContext: { fsGroupChangePolicy: "Always" } } }),
      {},
    ],
    ["fields", "no exemption for", annotated("limits", '{"hallpass-selinux": ["type=spc_t"]}'), {}],
    ["images", "by digest", annotated("strict", "true"), {}],
    ["images", "by digest", allowlist(), { requires: [digestsOnly] }],
    ["images", "the registries of its binding", allowlist(), { binding: { registries: ["example.com"] } }],
  ])("needs the waiver %s, and no other will do, for %s", (waiver, what, document, settings) => {
    const others = waivers.filter((it) => it !== waiver);
    const { paths, reason } = exported(document, others, settings);
    expect(paths).toEqual([]);
    expect(reason).toContain(what);
    expect(reason).toContain(`add ${waiver} to the export's waive`);
    expect(exported(document, [waiver], settings)).toMatchObject({ paths: ["bucket/a.yaml"], reason: undefined });
  });

  test("exact waives all that a generated allowlist says of itself, and is the only remedy given", () => {
    const container = {
      ports: [{ containerPort: 1, hostPort: 1 }],
      securityContext: { seLinuxOptions: { type: "spc_t" } },
    };
    const document = generated(pod({ container, hostUsers: false }));
    document.metadata.annotations["hallpass.io/requesters"] = "ci";
    document.metadata.annotations["hallpass.io/service-accounts"] = "default";
    expect(exported(document).reason).toMatch(/pod.*namespaces.*requesters.*ports.*hostUsers.*limits.*add exact to/);
    expect(exported(document, ["exact"]).paths).toHaveLength(1);
  });

  test.each([
    ["namespaces", { binding: { namespaces: ["tools"] } }],
    ["images", { binding: { registries: ["example.com"] } }],
    ["images", { requires: [digestsOnly] }],
  ])("exact does not waive the configuration's limit on %s", (waiver, settings) => {
    expect(exported(exact, ["exact"], settings).reason).toContain(`add ${waiver} to`);
    expect(exported(exact, [], settings).reason).toContain(`add exact and ${waiver} to`);
  });

  test.each([
    ["requesters", "*"],
    ["limits", '{"hallpass-sysctls": ["kernel.shmmax"]}'],
    ["devices", "example.com/serial=all"],
    ["patterns", "true"],
    ["expires", "2099-01-01"],
  ])("%s: %s loses nothing there", (name, value) => {
    expect(exported(annotated(name, value)).copy).toEqual(exported(allowlist()).copy);
    expect(exported(annotated(name, value)).paths).toHaveLength(1);
  });
});

describe("what no waiver exports", () => {
  const patterned = (fields) => annotated("patterns", "true", fields);
  const secret = ["run", "--password=hunter2hunter2"];

  test.each([
    ["no sidecar allowlists", annotated("sidecar", "true")],
    ["none of GKE's exemptions", allowlist({ exemptions: ["hallpass-sysctls"] })],
    ["none of GKE's exemptions", allowlist({ exemptions: undefined })],
    ["minGKEVersion", allowlist({ minGKEVersion: "latest" })],
    ["containers[0].command", patterned({ entry: { command: ["^a+$"] } })],
    ["containers[0].volumeMounts", patterned({ entry: { volumeMounts: [{ name: "^a+$", mountPath: "/a" }] } })],
    ["containers[0].volumeDevices", patterned({ entry: { volumeDevices: [{ name: "^a+$", devicePath: "/a" }] } })],
    ["volumes[0]", patterned({ criteria: { volumes: [{ name: "^a+$" }] } })],
    ["volumes[0]", patterned({ criteria: { volumes: [{ name: "a", hostPath: { path: "^/a/.*$" } }] } })],
    ["containers[0].command", generated(pod({ container: { command: secret } }))],
    ["livenessProbe.exec.command", generated(pod({ container: { livenessProbe: { exec: { command: secret } } } }))],
  ])("%s", (reason, document) => {
    expect(exported(document, waivers)).toEqual({ paths: [], reason: expect.stringContaining(reason) });
  });

  test("an object whose name GCS would refuse", () => {
    const ofBytes = (bytes: number) => ({ path: `${"a".repeat(bytes - "folder/bucket/.yaml".length)}.yaml` });
    expect(exported(allowlist(), [], ofBytes(1024)).paths).toHaveLength(1);
    expect(exported(allowlist(), [], ofBytes(1025))).toEqual({ paths: [], reason: expect.stringContaining("1024") });
  });
});

describe("a copy", () => {
  const entryOf = (entry) => exported(allowlist({ entry })).copy.matchingCriteria.containers[0];
  const hex = (digit: string) => digit.repeat(64);

  test("has no field that GKE lacks but those that the export is known to translate", () => {
    const fieldsOf = (schema, path = "") =>
      Object.entries((schema.items ?? schema).properties ?? {}).flatMap(([name, it]) => [
        `${path}.${name}`,
        ...fieldsOf(it, `${path}.${name}`),
      ]);
    const theirs = fieldsOf(gkeSchema);
    const onlyOurs = fieldsOf(z.toJSONSchema(allowlistBody)).filter((field) => !theirs.includes(field));
    expect(new Set(onlyOurs.map((field) => field.split(".").slice(-2).join(".")))).toEqual(
      new Set([
        "env.value",
        "appArmorProfile.localHostProfile",
        "gcePersistentDisk.pdName",
        "securityContext.fsGroupChangePolicy",
      ]),
    );
  });

  test("has only GKE's exemptions and its one annotation", () => {
    const document = allowlist({ annotations: { "autopilot.gke.io/no-connect": " false ", "example.com/a": "b" } });
    document.metadata.labels = { team: "a" };
    document.exemptions.push(...gkeExemptions, "autogke-of-tomorrow");
    const { metadata, exemptions } = exported(document).copy;
    expect(metadata).toEqual({ name: "agent", annotations: { "autopilot.gke.io/no-connect": "false" } });
    expect(exemptions.sort()).toEqual(gkeExemptions);
    expect(exported(allowlist()).copy.metadata.annotations).toEqual({ "autopilot.gke.io/no-connect": "true" });
  });

  test("keeps a profile's name under GKE's spelling, and a variable without its value", () => {
    const securityContext = { appArmorProfile: { type: "Localhost", localHostProfile: "p" } };
    const env = ["1", "2"].map((value) => ({ name: "A", value }));
    expect(entryOf({ securityContext, env })).toEqual({
      name: "main",
      image,
      env: [{ name: "A" }],
      securityContext: { appArmorProfile: { type: "Localhost", localhostProfile: "p" } },
    });
  });

  test("lists digests once, as bare hex, and an entry with no image admits none by name", () => {
    const listed = [digest("A"), hex("a"), hex("b")].map((it) => ({ containerName: "main", imageDigests: [it] }));
    const { copy } = exported(allowlist({ entry: { image: undefined }, containerImageDigests: listed }));
    expect(copy.containerImageDigests).toEqual([{ containerName: "main", imageDigests: [hex("a"), hex("b")] }]);
    expect(copy.matchingCriteria.containers[0].image).toBe("^$");
  });

  test("lists the digest in an image, unless that would lend it to another entry", () => {
    const entries = (...digits) => ({
      containers: digits.map((it) => ({ name: "main", image: `${image}@${digest(it)}` })),
    });
    const listedIn = (document) => exported(document, ["exact"]).copy.containerImageDigests?.[0].imageDigests;
    expect(listedIn(allowlist({ criteria: entries("a") }))).toEqual([hex("a")]);
    expect(listedIn(allowlist({ criteria: entries("a", "b") }))).toBeUndefined();
    expect(listedIn({ ...generated(pod()), matchingCriteria: entries("a", "b") })).toEqual([hex("a"), hex("b")]);
  });

  test.each([
    ["^a|b$", "a", "a; evil"],
    ["^(?m)a$", "a", "a\nevil"],
    ["^?a$", "a", "evil a"],
    ["^a\\$", "a$", "a$ evil"],
  ])("anchors %s, so that a search for it finds no more than a match of the whole", (pattern, whole, longer) => {
    const finds = (text: string) => [whole, longer].map((it) => RE2JS.compile(text).matcher(it).find());
    const entry = entryOf({ image: pattern, args: [pattern], env: [{ name: pattern }] });
    expect(finds(pattern)).toEqual([true, true]);
    for (const text of [entry.image, entry.args[0], entry.env[0].name]) expect(finds(text)).toEqual([true, false]);
  });

  test.each([
    ["^agent", "^(?:^agent)$"],
    ["^agent-.*", "^agent-.*"],
    ["^agent-[0-9]$", "^agent-[0-9]$"],
    ["agent", "agent"],
  ])("writes the name %s of a ConfigMap or Secret as %s", (name, written) => {
    const entry = { envFrom: [{ secretRef: { name } }, { configMapRef: { name } }] };
    const { copy } = exported(allowlist({ entry, criteria: { volumes: [{ name: "v", configMap: { name } }] } }));
    expect(copy.matchingCriteria).toMatchObject({
      containers: [{ envFrom: [{ secretRef: { name: written } }, { configMapRef: { name: written } }] }],
      volumes: [{ configMap: { name: written } }],
    });
  });

  test("has its file's path if it is the first that GKE can have, and an expired one keeps that place", () => {
    const [b, c] = ["b", "c"].map((name) => allowlist({ name }));
    expect(exported([annotated("sidecar", "true"), b, c]).paths).toEqual(["bucket/a.yaml", "bucket/a_c.yaml"]);
    expect(exported([annotated("expires", "2020-01-01"), b]).paths).toEqual(["bucket/a_b.yaml"]);
  });
});
