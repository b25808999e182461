import { posix } from "node:path";
import { expect, test } from "vitest";
import { readAllowlist } from "../../../rules/allowlist/read.ts";
import { constraints, needsOf } from "../../../rules/constraints/profiles.ts";
import { diffAllowlists } from "../../../rules/diff/diff.ts";
import { coverWorkloads } from "../../../rules/generation/cover.ts";
import { pruneAllowlists } from "../../../rules/generation/prune.ts";
import { targetsAmong, withFreeFields } from "../../../rules/generation/targets.ts";
import { parseImage } from "../../../rules/images/reference.ts";
import { matches } from "../../../rules/matching/match.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { matchingAllowlistLabel } from "../../../schemas/kubernetes/markers.ts";
import { effort, seeded } from "../../support/arbitrary-pods.ts";
import { compiled, now, workloadOf, yaml } from "../../support/objects.ts";
import { randomFrom } from "../../support/random.ts";
import { allowlistsAlongEachField, editedAllowlist, podsAlongEachField, randomPod } from "../../support/variants.ts";

const later = [Date.parse("2027-02-15"), Date.parse("2027-03-15")];
const people = [{ username: "ops" }, { username: "x", groups: ["ops"] }, { username: "other" }, { username: "x" }];
/** How the allowlists of a round are made. `isPlain` leaves out the pins, and lists every exemption. */
const styles = [
  { isPlain: true },
  {},
  { isPlain: true, strict: true, profile: "restricted" },
  { free: ["containers[*].env[A]", "containers[*].args[0]"] },
  { isPlain: true, anyTag: true, profile: "autopilot" },
  { strict: true },
  { anyTag: true, profile: "restricted" },
].map((it) => ({ profile: "standard", ...it }));

const head = { kind: "Pod", name: "agent", namespace: "tools" };

function targetsFor(objects, { profile, free = [], anyTag = false }) {
  const candidates = objects.map((it) => ({ workload: { ...workloadOf(it), labels: {} }, profile, head }));
  return withFreeFields(targetsAmong(candidates, []), free, anyTag);
}

function cover(objects, style, existing = []) {
  const { document } = coverWorkloads(targetsFor(objects, style), existing, style)[0];
  const { "hallpass.io/exact": _, "hallpass.io/limits": __, ...annotations } = document.metadata.annotations;
  const plain = { ...document, metadata: { name: "agent", annotations }, exemptions: [...constraints.keys()] };
  return JSON.parse(JSON.stringify(style.isPlain ? plain : document));
}

/** An edit may make a file invalid, or take away a field that was to be free. */
function ifValid(make) {
  try {
    const { value } = readAllowlist(make());
    return value ? [value] : [];
  } catch (error) {
    if (error instanceof HallpassError) return [];
    throw error;
  }
}

/**
 * Groups of allowlists that differ in one thing, as people make them: by an edit of one field, or by generating,
 * updating and pruning for pods that differ in one. Each comes with pods on both sides of that difference.
 */
function* families(rounds: number) {
  const random = randomFrom(seeded.seed);
  for (let round = 0; round < rounds; round++) {
    const style = styles[round % styles.length];
    const object = randomPod(random, round < 2 ? 0 : random.below(8));
    const podsByField = podsAlongEachField(object, random);
    const probesFor = (objects) =>
      objects.map((object) => {
        const workload = workloadOf(object);
        return { object, workload, needs: needsOf(workload, style.profile) };
      });
    const [base] = ifValid(() => editedAllowlist(cover([object], style), round < 2 ? 0 : random.below(4), random));
    if (!base) continue;

    const probes = probesFor([object, ...podsByField.flat()]);
    for (const documents of allowlistsAlongEachField(base.document, random)) {
      const members = [base, ...documents.flatMap((it) => ifValid(() => it))];
      yield { style, probes, members: members.map((allowlist) => ({ allowlist, pinned: [object] })) };
    }
    for (const pods of podsByField) {
      const members = pods.flatMap((pod) =>
        ifValid(() => cover([pod], style)).map((allowlist) => ({ allowlist, pinned: [pod] })),
      );
      const pod = random.oneOf([object, ...pods]);
      const updated = ifValid(() => cover([pod], style, [base])).map((allowlist) => ({
        allowlist,
        pinned: [object, pod],
      }));
      const labelled = pods.map((it) => ({
        ...it,
        metadata: { ...it.metadata, labels: { [matchingAllowlistLabel]: "agent" } },
      }));
      yield {
        style,
        probes: probesFor([object, ...pods, ...labelled]),
        members: [{ allowlist: base, pinned: [object] }, ...members, ...updated],
      };
    }
  }
}

/** How many of the times an allowlist admits a pod at. It admits nothing later that it does not admit now. */
function lifeOf(allowlist, { workload, needs }): number {
  const admits = (at) => matches({ workload, needs, allowlist }, at);
  return admits(now) ? 1 + later.filter(admits).length : 0;
}

function rightsOf({ terms }): string[] {
  return [
    ...people.filter((it) => terms.requesters?.includes(it)).map((it) => JSON.stringify(it)),
    ...(terms.noConnect ? [] : ["exec"]),
  ];
}

/** The old allowlist with any tag, listed digest, argument and variable, and with room for each container twice. */
function inAnyVersion({ document }, next) {
  const {
    "hallpass.io/exact": _,
    "hallpass.io/free": __,
    "hallpass.io/strict": ___,
    ...annotations
  } = document.metadata.annotations ?? {};
  const digests = next.document.containerImageDigests?.flatMap((it) => it.imageDigests) ?? [];
  const opened = (entry) =>
    ["registry.example.com/agent", "registry.example.com/other", "nginx"]
      .filter((it) => admitsRepository(entry.image, it))
      .flatMap((image) => [image, image])
      .map((image) => ({
        ...entry,
        image,
        args: ["^(?s:.*)$"],
        env: [{ name: "^.*$" }],
        envFrom: [{ secretRef: { name: "^.*" } }, { configMapRef: { name: "^.*" } }],
      }));
  const { containers, initContainers = [] } = document.matchingCriteria;
  return compiled({
    ...document,
    metadata: { name: "agent", annotations },
    matchingCriteria: {
      ...document.matchingCriteria,
      containers: containers.flatMap(opened),
      initContainers: initContainers.flatMap(opened),
    },
    containerImageDigests: [...containers, ...initContainers].map(({ name }) => ({
      containerName: name,
      imageDigests: digests,
    })),
  });
}

function admitsRepository(image: string, repository: string): boolean {
  if (!image.startsWith("^")) return parseImage(image).canonical === parseImage(repository).canonical;
  return ["", ":1"].some((tag) => new RegExp(image).test(repository + tag));
}

/** What only a pin can hold a pod to, worked out from the pod alone. */
function privilegesOf({ spec }): string[] {
  const paths = new Map(spec.volumes.map(({ name, hostPath }) => [name, hostPath?.path]));
  return [
    `account ${spec.serviceAccountName}`,
    ...["hostPID", "hostNetwork"].filter((it) => spec[it]),
    ...spec.containers.flatMap(({ securityContext: it = {}, volumeMounts = [], ports = [] }, position) =>
      [
        it.privileged && "privileged",
        it.runAsUser === 0 && "root",
        it.procMount && "proc",
        it.seccompProfile?.type === "Unconfined" && "seccomp",
        ...(it.capabilities?.add?.includes("ALL")
          ? ["NET_ADMIN", "SYS_ADMIN", "ALL"]
          : (it.capabilities?.add ?? []).map((it) => it.replace("CAP_", ""))),
        ...ports.map(({ hostPort }) => !spec.hostNetwork && `port ${hostPort}`),
        ...volumeMounts.flatMap(({ name, subPath = "", readOnly, mountPropagation }) => {
          const path = paths.get(name) && posix.join(paths.get(name), subPath);
          return [path && `read ${path}`, path && !readOnly && `write ${path}`, mountPropagation];
        }),
      ].flatMap((it) => (it ? `${position} ${it}` : [])),
    ),
  ];
}

test("no pod is admitted by NEW alone under none or narrower, and none has a new privilege under new-version", () => {
  const seen = { none: 0, narrower: 0, "new-version": 0, wider: 0, byNewAlone: 0, byOldAlone: 0 };
  for (const { probes, members } of families(4 * effort)) {
    const lives = members.map(({ allowlist }) => probes.map((probe) => lifeOf(allowlist, probe)));
    for (const [one, { allowlist: old, pinned }] of members.entries()) {
      for (const [other, { allowlist: next }] of members.entries()) {
        const { change, reasons } = diffAllowlists(old, next);
        const fail = (object = {}) =>
          expect.fail(`${change}: ${JSON.stringify(reasons, null, 1)}\n${yaml(old.document, next.document, object)}`);
        seen[change]++;
        if ((reasons.length === 0) !== (change === "none")) fail();
        if (change === "wider") continue;
        if (!rightsOf(next).every((it) => rightsOf(old).includes(it))) fail();

        const gained = probes.filter((_, at) => lives[other][at] > lives[one][at]);
        const lost = probes.filter((_, at) => lives[other][at] < lives[one][at]);
        seen.byNewAlone += gained.length;
        seen.byOldAlone += lost.length;
        if (change === "none" && lost.length > 0) fail(lost[0].object);
        if (gained.length === 0) continue;
        if (change !== "new-version") fail(gained[0].object);

        const [inAny, isPinned] = [
          inAnyVersion(old, next),
          old.pins?.free.every((path) => path[2] !== "securityContext"),
        ];
        for (const probe of gained) {
          const unlabelled = { ...probe, workload: { ...probe.workload, labels: {} } };
          const wasPinned = pinned.some((it) =>
            privilegesOf(probe.object).every((one) => privilegesOf(it).includes(one)),
          );
          if (lifeOf(inAny, unlabelled) < lifeOf(next, probe) || (isPinned && !wasPinned)) fail(probe.object);
        }
      }
    }
  }
  for (const count of Object.values(seen)) expect(count, JSON.stringify(seen)).toBeGreaterThan(200);
});

test("writing a file in another way is no change, and pruning keeps the given pod and never widens", () => {
  let narrowed = 0;
  for (const { style, probes, members } of families(2 * effort)) {
    const [{ allowlist, pinned }] = members.slice(-1);
    const { document } = allowlist;
    const rewritten = compiled({ ...document, minGKEVersion: "1.32", exemptions: document.exemptions?.toReversed() });
    expect(diffAllowlists(allowlist, rewritten), yaml(document)).toEqual({ change: "none", reasons: [] });

    const probe = probes.find(({ object }) => object === pinned.at(-1));
    if (lifeOf(allowlist, probe) === 0) continue;
    const [pruned] = pruneAllowlists([allowlist], [probe]);
    const { change, reasons } = diffAllowlists(allowlist, pruned);
    const told = `${style.profile} ${JSON.stringify(reasons)}\n${yaml(document, pruned.document, probe.object)}`;
    // A second entry that takes its container's name back admits a pod that names its allowlist.
    if (change === "new-version" && reasons[0].text.includes("under other names")) continue;
    expect([lifeOf(pruned, probe), change], told).toEqual([
      lifeOf(allowlist, probe),
      expect.stringMatching(/none|narrower/),
    ]);
    narrowed += Number(change === "narrower");
  }
  expect(narrowed).toBeGreaterThan(25);
});
