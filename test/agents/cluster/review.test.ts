import { once } from "node:events";
import { request as post } from "node:https";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { explainAbsence } from "../../../agents/cluster/admission/absence.ts";
import { DecisionQueue } from "../../../agents/cluster/admission/decisions-reporter.ts";
import { parseReview } from "../../../agents/cluster/admission/parse.ts";
import { createReviewer } from "../../../agents/cluster/admission/review.ts";
import { createAdmissionServer } from "../../../agents/cluster/admission/server.ts";
import { Probes } from "../../../agents/cluster/runtime/probes.ts";
import { Transport } from "../../../clients/kubernetes/transport.ts";
import { silentLog } from "../../../clients/logs/silent.ts";
import { Metrics } from "../../../clients/metrics/metrics.ts";
import { selfSigned } from "../../../clients/tls/certificates.ts";
import { withTerms } from "../../../rules/allowlist/lazy.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { clusterAgentConfig } from "../../../schemas/config/agent-config.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { limits } from "../../../schemas/limits.ts";
import { seeded } from "../../support/arbitrary-pods.ts";
import {
  allowlist,
  compiled,
  controllerFor,
  documentsIn,
  kubeconfigOf,
  mismatches,
  now,
  pod,
  yaml,
} from "../../support/objects.ts";
import { Scratch } from "../../support/scratch.ts";

const config = clusterAgentConfig.parse({
  version: 1,
  cluster: "c",
  rootKey: "-",
  enforcement: { namespaces: { trial: { mode: "warn" } } },
});
const index = new AllowlistIndex([compiled(allowlist({ annotations: { "hallpass.io/expires": "2027-01-20" } }))]);
const reviewer = (allowlists = () => index, changes = {}, failure = new HallpassError("unavailable", "down")) =>
  createReviewer(
    { ...config, ...changes },
    {
      allowlists,
      record: () => undefined,
      pod: async () => {
        throw failure;
      },
      mayUse: async () => true,
      absence: () => "is absent",
      now: () => now,
      log: silentLog,
    },
  );
const greedy = pod({ hostIPC: true });
const request = (fields) => ({
  uid: "u",
  kind: { group: "", kind: "Pod" },
  operation: "CREATE",
  namespace: "tools",
  object: greedy,
  ...fields,
});
const review = (fields = {}) => reviewer()(request(fields));

test("an admitted pod is recorded with its allowlist, and warned of its expiry", async () => {
  expect(await review({ object: pod({ securityContext: null }) })).toMatchObject({
    allowed: true,
    auditAnnotations: { allowlist: "agent" },
    warnings: ["allowlist agent expires at 2027-01-21T00:00:00Z"],
  });
});

test("a warning that a pod has many times is sent once", async () => {
  const device = "example.com/serial=0";
  const annotations = Object.fromEntries([..."abc"].map((name) => [`hallpass.io/devices.${name}`, device]));
  const granting = new AllowlistIndex([compiled(allowlist({ annotations: { "hallpass.io/devices": device } }))]);
  const object = pod({ runtimeClassName: "hallpass", metadata: { annotations } });
  expect((await reviewer(() => granting)(request({ object }))).warnings).toEqual([
    '"hallpass.io/devices.a" names no container (and 2 more like it: "hallpass.io/devices.b", "hallpass.io/devices.c")',
  ]);
});

test("each namespace has its mode", () => {
  const violation = expect.stringContaining("hostIPC: is not permitted");
  const facts = (mode) => ({ requester: "", mode });
  expect(review()).toEqual({
    allowed: false,
    status: { code: 403, reason: "Forbidden", message: violation },
    auditAnnotations: facts("enforce"),
  });
  expect(review({ namespace: "trial" })).toEqual({
    allowed: true,
    warnings: expect.arrayContaining([violation]),
    auditAnnotations: { violation, ...facts("warn") },
  });
  expect(review({ namespace: "kube-system", userInfo: { username: "aksService" } })).toEqual({
    allowed: true,
    auditAnnotations: { violation, mode: "audit", requester: "aksService" },
  });
  expect(review({ namespace: "hallpass" })).toEqual({ allowed: true });
});

test("the namespace is the request's, whatever the object claims", () => {
  expect(review({ object: pod({ hostIPC: true, metadata: { namespace: "hallpass" } }) }).allowed).toBe(false);
});

test("a denial does not repeat a variable's value", () => {
  const { status } = review({ object: pod({ container: { env: [{ name: "TOKEN", value: "hunter2" }] } }) });
  expect(status.message).toContain("TOKEN");
  expect(status.message).not.toContain("hunter2");
});

test("an update passes if it leaves the containers and our annotations alone", () => {
  const update = (changes) =>
    review({ operation: "UPDATE", oldObject: greedy, object: pod({ hostIPC: true, ...changes }) }).allowed;
  expect(
    update({ metadata: { finalizers: [], labels: { a: "b" }, annotations: { other: "1" } }, tolerations: [{}] }),
  ).toBe(true);
  expect(update({ container: { image: "other" } })).toBe(false);
  expect(update({ ephemeralContainers: [{ name: "debug", image: "busybox" }] })).toBe(false);
  expect(update({ metadata: { annotations: { "hallpass.io/anything": "1" } } })).toBe(false);
  expect(review({ operation: "UPDATE", oldObject: null }).allowed).toBe(false);
  expect(review({ operation: "DELETE", object: null }).allowed).toBe(true);
});

test("whatever goes wrong is a denial", () => {
  const broken = reviewer(() => expect.unreachable("no index"));
  for (const response of [
    broken(request({})),
    review({ object: { spec: 1 } }),
    review({ kind: { group: "x", kind: "Widget" } }),
  ]) {
    expect(response).toMatchObject({
      allowed: false,
      status: { message: expect.stringContaining("could not review") },
    });
  }
});

test.each([
  ["system:node:a", ["system:nodes"], "CREATE", true],
  ["system:node:b", ["system:nodes"], "CREATE", false],
  ["system:node:a", [], "CREATE", false],
  ["someone", ["system:nodes"], "CREATE", false],
  ["system:node:a", ["system:nodes"], "UPDATE", false],
])("a mirror pod for the node a, from %s in %j, on %s: %s", (username, groups, operation, allowed) => {
  const object = pod({
    hostIPC: true,
    nodeName: "a",
    metadata: { annotations: { "kubernetes.io/config.mirror": "x" } },
  });
  expect(
    review({ object, operation, oldObject: pod({ containers: [] }), userInfo: { username, groups } }).allowed,
  ).toBe(allowed);
  expect(review({ object: pod({ hostIPC: true, nodeName: "a" }), userInfo: { username, groups } }).allowed).toBe(false);
});

test("a denial that is asked for an allowlist ends with one that admits the pod, and holds no variable's value", () => {
  const metadata = { annotations: { "cloud.google.com/generate-allowlist": "true" } };
  const object = pod({ hostIPC: true, metadata, container: { env: [{ name: "TOKEN", value: "hunter2" }] } });
  const { message } = review({ object }).status;
  expect(mismatches(object, documentsIn(message.split("\n---\n")[1])[0])).toEqual([]);
  expect(message).not.toContain("hunter2");
});

test.each([
  ["allow", true],
  ["deny", false],
])("a connection whose pod cannot be read follows connectWhenDown: %s", async (connectWhenDown, allowed) => {
  const review = reviewer(undefined, { enforcement: { ...config.enforcement, connectWhenDown } });
  expect((await review(request({ operation: "CONNECT", name: "a" }))).allowed).toBe(allowed);
});

test("credentials that cannot be loaded are no outage, so a connection is refused", async () => {
  const scratch = new Scratch();
  onTestFinished(() => scratch.remove());
  const transport = new Transport({
    kubeconfig: scratch.write("kubeconfig", yaml(kubeconfigOf("https://127.0.0.1", { "client-key": "absent.key" }))),
  });
  transport.close();
  const review = reviewer(undefined, {}, await transport.send({ path: "/" }).catch((error) => error));
  expect(config.enforcement.connectWhenDown).toBe("allow");
  expect(await review(request({ operation: "CONNECT", name: "a" }))).toMatchObject({
    allowed: false,
    status: { message: expect.stringContaining("absent.key") },
  });
});

test("a member of a break-glass group passes even a review that goes wrong, and only where the mode is enforce", () => {
  const review = reviewer(undefined, { enforcement: { ...config.enforcement, breakGlass: { groups: ["sre"] } } });
  const answer = (fields) => review(request({ userInfo: { username: "u", groups: ["sre"] }, ...fields }));
  expect(answer({ object: { spec: 1 } })).toMatchObject({
    allowed: true,
    auditAnnotations: { "break-glass": "sre", requester: "u" },
  });
  expect(answer({ namespace: "trial" }).auditAnnotations["break-glass"]).toBeUndefined();
  expect(answer({ userInfo: { username: "sre", groups: ["SRE"] } }).allowed).toBe(false);
  expect(
    answer({ kind: { group: "apps", kind: "DaemonSet" }, object: controllerFor("DaemonSet", greedy) }).warnings[1],
  ).toContain("will still be refused");
});

test("a flood of denials cannot crowd out the record of broken glass", async () => {
  const [decisions, sent] = [new DecisionQueue(), []];
  for (let count = 0; count < 5001; count++) decisions.add({ outcome: "denied" });
  decisions.add({ outcome: "break-glass" });
  for (const { messages, onSent } of decisions.queue.batches()) onSent(sent.push(...messages()[0].decisions));
  expect([decisions.dropped, sent.length, sent.at(-1)]).toEqual([1, 5001, { outcome: "break-glass" }]);
});

test("only the agent may write an allowlist, until it is being deleted", () => {
  const write = (username, oldObject?) =>
    review({
      kind: { group: "auto.gke.io", kind: "WorkloadAllowlist" },
      namespace: "",
      userInfo: { username },
      oldObject,
    }).allowed;
  expect(write("system:serviceaccount:hallpass:hallpass-cluster-agent")).toBe(true);
  expect(write("system:serviceaccount:other:hallpass-cluster-agent")).toBe(false);
  expect(write("collector", { metadata: { deletionTimestamp: "now" } })).toBe(true);
});

test("an absent allowlist is said to have failed, to be syncing, or not to be installed", () => {
  const installed = { failed: new Map([["bad", "dir/bad.yaml"]]), revoked: new Map([["old", { why: "was revoked" }]]) };
  expect(explainAbsence("old", installed, [])).toBe("was revoked");
  const fresh = { metadata: { name: "fresh", generation: 1 } };
  expect(explainAbsence("bad", installed, [])).toContain("failed to install from dir/bad.yaml");
  expect(explainAbsence("other", installed, [fresh])).toContain("still syncing: fresh");
  expect(explainAbsence("other", installed, [])).toBe("is not installed");
});

describe("the server", () => {
  let server;
  let ca;
  let isLoaded = true;
  beforeAll(async () => {
    const { certificate, key } = await selfSigned("test", ["127.0.0.1"]);
    ca = certificate;
    const probes = new Probes(new Metrics());
    probes.readyOnlyIf(() => false);
    server = createAdmissionServer({ review: reviewer(), probes, isLoaded: () => isLoaded, isDraining: () => false });
    server.setSecureContext({ cert: certificate, key });
    await once(server.listen(0, "127.0.0.1"), "listening");
  });
  afterAll(() => void server.close());

  async function send(path, body?, method = "POST") {
    const sent = post({ host: "127.0.0.1", port: server.address().port, ca, path, method, agent: false }).on(
      "error",
      () => undefined,
    );
    const [response] = await once(sent.end(body), "response");
    return { status: response.statusCode, body: await text(response) };
  }
  const wrapped = (request) => JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request });

  test("answers with the request's uid, apiVersion and kind, up to the limit", async () => {
    const { body } = await send("/validate?timeout=10s", wrapped(request({})).padEnd(limits.admissionReviewBytes));
    expect(JSON.parse(body)).toMatchObject({
      apiVersion: "admission.k8s.io/v1",
      kind: "AdmissionReview",
      response: { uid: "u", allowed: false },
    });
  });

  test("gives no verdict before its allowlists are loaded", async () => {
    isLoaded = false;
    expect((await send("/validate", wrapped(request({})))).status).toBe(503);
    isLoaded = true;
  });

  test.each([
    ["/validate", " ".repeat(limits.admissionReviewBytes + 1), "POST", 413, "limit of 7 MiB"],
    ["/validate", "{", "POST", 400, "not JSON"],
    ["/validate", "{}", "POST", 400, "not an AdmissionReview"],
    ["/validate", wrapped({ uid: "u" }), "POST", 200, '"allowed":false'],
    ["/validate", undefined, "GET", 405, "POST"],
    ["/", undefined, "GET", 404, "/validate"],
    ["/readyz", undefined, "GET", 503, "not ready"],
    ["/metrics", undefined, "GET", 200, 'hallpass_admission_reviews_total{answer="denied"}'],
    ["/healthz", undefined, "GET", 200, "ok"],
  ])("case %#", async (path, body, method, status, words) => {
    expect(await send(path, body, method)).toEqual({ status, body: expect.stringContaining(words) });
  });
});

test("managed fields are skipped, and no text can pass for them or hide what follows", () => {
  const text = fc.oneof(
    fc.constantFrom(',"managedFields":[', "\\", '"', "]", "[", '\\"', "é"),
    fc.string({ unit: "binary" }),
  );
  const texts = fc.array(text, { maxLength: 4 }).map((parts) => parts.join(""));
  const property = fc.property(texts, texts, (a, b) => {
    const [kept, managedFields] = [{ name: a, [`x${b}`]: [a] }, [{ [a]: [b, [a]] }, b]];
    const body = { object: { metadata: { ...kept, managedFields, after: b } }, oldObject: { ...kept, managedFields } };
    expect(parseReview(Buffer.from(JSON.stringify(body)))).toEqual({
      object: { metadata: { ...kept, after: b } },
      oldObject: kept,
    });
  });
  fc.assert(property, seeded);
  expect(parseReview(Buffer.from('{"a":1,"managedFields":["'))).toBeUndefined();
});

test("an admitted record names the requester, the account and the images, and a denial holds no credential", () => {
  const records = [];
  const sources = {
    allowlists: () => index,
    absence: () => "",
    record: (it) => records.push(it),
    now: () => now,
    log: silentLog,
  };
  const userInfo = { username: "system:serviceaccount:kube-system:job-controller" };
  const metadata = { ownerReferences: [{ uid: "1", controller: true }] };
  const send = (fields) => createReviewer(config, sources)(request({ userInfo, object: pod({ metadata, ...fields }) }));
  send({ serviceAccountName: "runner" });
  const response = send({ container: { args: ["--token=hunter2"] } });
  expect(records).toMatchObject([
    {
      outcome: "admitted",
      user: userInfo.username,
      serviceAccount: "runner",
      images: [pod().spec.containers[0].image],
    },
    { outcome: "denied", differences: ['containers[main].args: "--token=[redacted]" is not listed'] },
  ]);
  expect(JSON.stringify(response)).not.toContain("hunter2");
});

test("a pod that is too large to pin is told so, and no allowlist is made for it", () => {
  const metadata = { annotations: { "cloud.google.com/generate-allowlist": "true" } };
  const { message } = review({ object: pod({ metadata, container: { args: ["x".repeat(300_000)] } }) }).status;
  expect(message).toMatch(/too large for an allowlist to pin it\.$/);
});

const controller = (name) => `system:serviceaccount:kube-system:${name}-controller`;
test.each([
  ["Pod", "ReplicaSet", "agent-5d4f", controller("replicaset"), "CREATE", true],
  ["Pod", "ReplicaSet", "agent-5d4f", "holder", "CREATE", false],
  ["Pod", "Agent", "by-operator", "holder", "CREATE", true],
  ["Pod", "DaemonSet apps.kruise.io/v1", "by-operator", "holder", "CREATE", true],
  ["Pod", "Deployment apps.kruise.io/v1", "agent", "holder", "CREATE", false],
  ["ReplicaSet", "Deployment", "agent", controller("deployment"), "CREATE", true],
  ["ReplicaSet", "Deployment", "agent", "holder", "CREATE", false],
  ["ReplicaSet", "Deployment", "agent", "holder", "UPDATE", false],
])("under a hold, a %s that names its owner as %s %s, by %s in %s, is admitted: %s", async (...row) => {
  const [kind, owner, name, username, operation, allowed] = row;
  const [ownerKind, apiVersion = "apps/v1"] = owner.split(" ");
  const only = new Set([
    "tools/Deployment/agent",
    "tools/Agent/by-operator",
    "tools/DaemonSet.apps.kruise.io/by-operator",
  ]);
  const held = new AllowlistIndex([withTerms(compiled(allowlist()), { held: { only } })]);
  const made = (manifest) => {
    const object = kind === "Pod" ? manifest : controllerFor(kind, manifest);
    const ownerReferences = [{ apiVersion, kind: ownerKind, name, uid: name, controller: true }];
    return { ...object, metadata: { ...object.metadata, name: "new", ownerReferences } };
  };
  const [object, oldObject] = [made(pod()), operation === "UPDATE" ? made(pod({ hostPID: false })) : undefined];
  const fields = { kind: { group: kind === "Pod" ? "" : "apps", kind }, userInfo: { username }, operation };
  expect(await reviewer(() => held)(request({ ...fields, object, oldObject }))).toMatchObject({ allowed });
});
