import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decide } from "../../../rules/admission/decide.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { coverWorkloads } from "../../../rules/generation/cover.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { checkFile } from "../../../rules/upload/check-file.ts";
import { arbitraryPod, effort, seeded } from "../../support/arbitrary-pods.ts";
import {
  allowlist,
  compiled,
  decideOn,
  digest,
  documentsIn,
  image,
  mismatches,
  now,
  pod,
  workloadOf,
  yaml,
} from "../../support/objects.ts";

/** Through YAML and back, as a user's would go. */
function cover(objects, existing = [], strict = false) {
  const targets = objects.map(workloadOf).map((workload) => ({ workload, needs: needsOf(workload, "standard") }));
  return documentsIn(
    yaml(...coverWorkloads(targets, existing.map(compiled), { strict }).map(({ document }) => document)),
  );
}

const context = (container) => (container.securityContext ??= {});
const hostMount = (spec, container) =>
  container.volumeMounts?.find(
    ({ name, readOnly }) => readOnly && spec.volumes.some((it) => it.name === name && it.hostPath),
  );

/** Each gives a pod one more of something, or returns false if the pod already has it. */
const escalations = {
  privileged: (_, container) =>
    !context(container).privileged && Object.assign(context(container), { privileged: true }),
  capability(_, container) {
    const { add = [], drop } = context(container).capabilities ?? {};
    context(container).capabilities = { add: [...add, "SYS_MODULE"], drop };
  },
  hostPID: (spec) => !spec.hostPID && Object.assign(spec, { hostPID: true }),
  hostNetwork: (spec) => !spec.hostNetwork && Object.assign(spec, { hostNetwork: true }),
  hostUsers: (spec) => spec.hostUsers === false && Object.assign(spec, { hostUsers: true }),
  hostPort: (spec, container) => !spec.hostNetwork && Object.assign(container, { ports: [{ hostPort: 22 }] }),
  sysctl: (spec) => Object.assign(context(spec), { sysctls: [{ name: "kernel.shmmax" }] }),
  procMount: (_, container) =>
    context(container).procMount !== "Unmasked" && Object.assign(context(container), { procMount: "Unmasked" }),
  volumeType: (spec) => spec.volumes.splice(0, 1, { name: "v0", rbd: {} }),
  newHostPath: (spec) => spec.volumes.push({ name: "extra", hostPath: { path: "/etc" } }),
  swappedHostPath: (spec) => spec.volumes.splice(0, 1, { name: "v0", hostPath: { path: "/etc" } }),
  mount: (_, container) => Object.assign(container, { volumeMounts: [{ name: "v0", mountPath: "/elsewhere" }] }),
  writable: (spec, container) =>
    Boolean(hostMount(spec, container)) && Object.assign(hostMount(spec, container), { readOnly: false }),
  command: (_, container) => Object.assign(container, { command: [...(container.command ?? []), "one-more-word!"] }),
  argument: (_, container) => Object.assign(container, { args: [...(container.args ?? []), "--one-more-flag"] }),
  variable: (_, container) => Object.assign(container, { env: [{ name: "LD_PRELOAD" }] }),
  probe: (_, container) => Object.assign(container, { startupProbe: { exec: { command: ["sh"] } } }),
  image: (_, container) =>
    Object.assign(container, { image: `evil.example/${container.image.replace(/:5000|@.*/g, "")}` }),
  container: (spec) => spec.containers.push({ ...spec.containers[0], name: "twin" }),
};

describe.each([false, true])("with strict %s, a generated allowlist", (strict) => {
  test("passes verify and admits its workload", () => {
    fc.assert(
      fc.property(arbitraryPod, (object) => {
        const [generated] = cover([object], [], strict);
        expect(checkFile(Buffer.from(yaml(generated)), now).documents).toMatchObject([{ errors: [] }]);
        expect(mismatches(object, generated)).toEqual([]);
      }),
      { ...seeded, numRuns: 50 * effort },
    );
  });

  test("never admits it with one more privilege, host path, command or image", () => {
    const tried = new Set();
    fc.assert(
      fc.property(arbitraryPod, fc.nat(), (object, pick) => {
        const allowlists = new AllowlistIndex(cover([object], [], strict).map(compiled));
        const admits = (it) => decide(workloadOf(it), { profile: "standard", allowlists }, now).allowed;
        for (const [name, escalate] of Object.entries(escalations)) {
          const greedy = structuredClone(object);
          const containers = [...greedy.spec.containers, ...(greedy.spec.initContainers ?? [])];
          if (escalate(greedy.spec, containers[pick % containers.length]) === false) continue;
          tried.add(name);
          expect(admits(greedy), name).toBe(false);
        }
        expect(admits({ ...object, metadata: { namespace: "other" } })).toBe(false);
      }),
      { ...seeded, numRuns: Math.max(150, 20 * effort) },
    );
    expect([...tried].sort()).toEqual(Object.keys(escalations).sort());
  });

  test("once widened, admits the old shape and the new", () => {
    fc.assert(
      fc.property(
        arbitraryPod,
        arbitraryPod,
        fc.constantFrom(...Object.values(escalations)),
        (before, other, escalate) => {
          const grown = structuredClone(before);
          escalate(grown.spec, grown.spec.containers[0]);
          const generated = cover([before], [], strict);
          const isStrict = generated[0].metadata.annotations["hallpass.io/strict"];
          for (const after of isStrict ? [before] : [grown, other]) {
            const [widened, ...rest] = cover([after], generated, strict);
            expect([mismatches(before, widened), mismatches(after, widened), rest]).toEqual([[], [], []]);
            expect(cover([after], [widened], strict)).toEqual([widened]);
          }
        },
      ),
      { ...seeded, numRuns: 20 * effort },
    );
  });
});

test("the tag is pinned, and with digests --strict admits the image from any mirror and by no tag", () => {
  expect(cover([pod({ container: { image: `${image}:1` } })])[0].matchingCriteria.containers[0].image).toBe(
    `${image}:1`,
  );
  const at = (image) => pod({ container: { image, env: [{ name: "A", value: "b" }] } });
  const documents = cover([at(`${image}:1@${digest("a")}`)], [], true);
  expect(documents[0]).toMatchObject({
    metadata: { annotations: { "hallpass.io/strict": "true", "autopilot.gke.io/no-connect": "true" } },
    matchingCriteria: { containers: [{ image: `${image}@${digest("a")}`, env: [{ name: "A", value: "b" }] }] },
  });
  expect([`mirror/agent@${digest("a")}`, `${image}:1`].map((it) => decideOn(at(it), documents).allowed)).toEqual([
    true,
    false,
  ]);
});

test("each workload gets a valid name of its own, or the one that its label asks for", () => {
  const labels = { "cloud.google.com/matching-allowlist": "agent" };
  const objects = [{}, {}, {}, { labels }, { name: undefined, generateName: "Jo\u0308b-" }].map((metadata, at) =>
    pod({ metadata, container: { args: [`${at}`] } }),
  );
  expect(cover(objects).map(({ metadata }) => metadata.name)).toEqual([
    "agent-tools",
    "agent-tools-pod",
    "agent-tools-pod-2",
    "agent",
    "job",
  ]);
});

test("replicas share one allowlist", () => {
  expect(cover(["a-1", "a-2"].map((name) => pod({ metadata: { name } })))).toHaveLength(1);
});

describe("widening", () => {
  const admits = (documents, container) => decideOn(pod({ container }), documents).allowed;
  const byDigest = allowlist({
    entry: { image: undefined },
    containerImageDigests: [{ containerName: "main", imageDigests: [digest("a")] }],
  });

  test.each([`${image}:1`, "^.*/agent:1.*$"])("keeps a tag pinned as %s pinned", (pinned) => {
    const widened = cover([pod({ container: { image: `${image}:2` } })], [allowlist({ entry: { image: pinned } })]);
    expect(["1", "2", "evil"].map((tag) => admits(widened, { image: `${image}:${tag}` }))).toEqual([true, true, false]);
  });

  test("adds a digest to an entry that lists them", () => {
    const widened = cover([pod({ container: { image: `x@${digest("b")}` } })], [byDigest]);
    expect(widened).toMatchObject([
      {
        matchingCriteria: { containers: [{}] },
        containerImageDigests: [{ imageDigests: [digest("a"), "b".repeat(64)] }],
      },
    ]);
  });

  test("does not give the old digests a new entry's command", () => {
    const widened = cover([pod({ container: { image: "new:1", command: ["sh"] } })], [byDigest]);
    expect(["new:1", "new:2", `x@${digest("a")}`].map((image) => admits(widened, { image, command: ["sh"] }))).toEqual([
      true,
      false,
      false,
    ]);
  });
  test("adds only what is lacking", () => {
    const before = allowlist({ annotations: { "hallpass.io/namespaces": "old" }, entry: { env: [{ name: "^A.*$" }] } });
    const [after] = cover(
      [pod({ container: { env: [{ name: "AB" }, { name: "C" }], ports: [{ hostPort: 1 }] } })],
      [before],
    );
    expect(after).toEqual(
      allowlist({
        annotations: { "hallpass.io/namespaces": "old,tools" },
        entry: { env: [{ name: "^A.*$" }, { name: "C" }] },
      }),
    );
  });

  test("limits an exemption that it adds", () => {
    const [after] = cover([pod({ container: { ports: [{ hostPort: 1 }] } })], [allowlist({ exemptions: [] })]);
    expect(after.metadata.annotations).toEqual({ "hallpass.io/limits": '{"autogke-no-host-port":[1]}' });
  });

  test("leaves a file's allowlist alone for an unrelated workload ", () => {
    const unrelated = pod({ metadata: { name: "other" }, container: { name: "x", image: "y" } });
    expect(cover([unrelated], [allowlist()])).toMatchObject([
      documentsIn(yaml(allowlist()))[0],
      { metadata: { name: "other" } },
    ]);
  });

  test("keeps a strict allowlist strict, or says that it cannot", () => {
    const pinned = (digit) => pod({ container: { image: `${image}@${digest(digit)}` } });
    const strict = cover([pinned("a")], [], true);
    const widened = cover([pinned("b")], strict);
    expect(["a", "b", "c"].map((digit) => decideOn(pinned(digit), widened).allowed)).toEqual([true, true, false]);
    expect(() => cover([pod()], strict)).toThrow(/cannot be widened.*image/s);
  });
});

test("each template of a custom resource is named for its place", () => {
  const templates = ["spec.headGroupSpec.template.spec", "spec.workerGroupSpecs[1].template.spec"].map((path) => {
    const workload = { ...workloadOf(pod({ container: { args: [path] } })), custom: { path, hasSiblings: true } };
    return { workload, needs: needsOf(workload, "standard") };
  });
  expect(coverWorkloads(templates, []).map(({ name }) => name)).toEqual(["agent-head", "agent-worker-1"]);
});
