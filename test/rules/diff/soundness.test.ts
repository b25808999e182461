import { posix } from "node:path";
import { expect, test } from "vitest";
import { readAllowlist } from "../../../rules/allowlist/read.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { diffAllowlists } from "../../../rules/diff/diff.ts";
import { coverWorkloads } from "../../../rules/generation/cover.ts";
import { pruneAllowlists } from "../../../rules/generation/prune.ts";
import { targetsAmong, withFreeFields } from "../../../rules/generation/targets.ts";
import { parseImage } from "../../../rules/images/reference.ts";
import { matches } from "../../../rules/matching/match.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { effort, seeded } from "../../support/arbitrary-pods.ts";
import { compiled, now, workloadOf, yaml } from "../../support/objects.ts";
import { randomFrom } from "../../support/random.ts";
import { allowlistVariant, podVariant } from "../../support/variants.ts";

const later = [Date.parse("2027-02-15"), Date.parse("2027-03-15")];
const people = [{ username: "ops" }, { username: "x", groups: ["ops"] }, { username: "other" }, { username: "x" }];
const styles = [
  {},
  {},
  { isPlain: true },
  { isPlain: true },
  { isPlain: true },
  { strict: true },
  { anyTag: true },
  { free: ["containers[*].env[A]"] },
  { free: ["containers[*].args[0]"] },
];

const head = { kind: "Pod", name: "agent", namespace: "tools" };

function targetsFor(objects, { profile, free = [], anyTag = false }) {
  const candidates = objects.map((it) => ({ workload: { ...workloadOf(it), labels: {} }, profile, head }));
  return withFreeFields(targetsAmong(candidates, []), free, anyTag);
}

function cover(objects, style, existing = []) {
  const { document } = coverWorkloads(targetsFor(objects, style), existing, style)[0];
  const { "hallpass.io/exact": _, ...annotations } = document.metadata.annotations;
  return JSON.parse(
    JSON.stringify(style.isPlain ? { ...document, metadata: { name: "agent", annotations } } : document),
  );
}

/** Two versions of an allowlist, as people make them: by hand, or by generating, updating and pruning. */
function trial(random) {
  const style = { ...random.oneOf(styles), profile: random.oneOf(["standard", "standard", "restricted"]) };
  const first = podVariant(random, random.below(6));
  const second = podVariant(random, 1 + random.below(2), first);
  const pinned = random.below(4) === 0 ? [first, second] : [first];
  const old = compiled(allowlistVariant(random, random.oneOf([0, 0, 1, 2, 4]), cover(pinned, style)));
  const updated = () => compiled(cover([second], style, [old]));
  const next = random.oneOf([
    () => compiled(allowlistVariant(random, 1, old.document)),
    () => compiled(allowlistVariant(random, 1, old.document)),
    () => compiled(allowlistVariant(random, 2, old.document)),
    () => compiled(cover([second], style)),
    () => compiled(cover([first], { ...random.oneOf(styles), profile: style.profile })),
    updated,
    () => pruneAllowlists([updated()], targetsFor([second], style))[0],
  ])();
  /** The two pods, and others near them. */
  const pods = () =>
    Array.from({ length: 40 }, (_, at) =>
      podVariant(random, at < 2 ? 0 : random.oneOf([1, 1, 2]), at % 2 ? first : second),
    );
  return { old, next, pods, pinned };
}

function* trials(count: number) {
  const random = randomFrom(seeded.seed);
  for (let tried = 0; tried < count; tried++) {
    let made;
    try {
      made = trial(random);
    } catch (error) {
      // An edit may make a file invalid, or free a field that the pod lacks.
      if (!(error instanceof HallpassError) && !error.message.startsWith("[{")) throw error;
      continue;
    }
    yield made;
  }
}

/** For each allowlist, the profiles and times at which it admits a pod. */
function admissions(object, ...allowlists): string[][] {
  const workload = workloadOf(object);
  const needs = ["standard", "autopilot", "restricted"].map(
    (profile) => [profile, needsOf(workload, profile)] as const,
  );
  return allowlists.map((allowlist) =>
    needs.flatMap(([profile, needs]) => {
      const admits = (at) => matches({ workload, needs, allowlist }, at);
      return admits(now) ? [now, ...later.filter(admits)].map((at) => `${profile} ${at}`) : [];
    }),
  );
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
    ...spec.containers.flatMap(({ name, securityContext: it = {}, volumeMounts = [], ports = [] }) =>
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
      ].flatMap((it) => (it ? `${name} ${it}` : [])),
    ),
  ];
}

test("no pod is admitted by NEW alone under none or narrower, and none has a new privilege under new-version", () => {
  const seen = { none: 0, narrower: 0, "new-version": 0, wider: 0, byNewAlone: 0, byOldAlone: 0 };
  for (const { old, next, pods, pinned } of trials(500 * effort)) {
    const { change, reasons } = diffAllowlists(old, next);
    const told = (object = {}) =>
      `${change}: ${JSON.stringify(reasons, null, 1)}\n${yaml(old.document, next.document, object)}`;
    seen[change]++;
    if ((reasons.length === 0) !== (change === "none")) expect.fail(told());
    if (change === "wider") continue;
    if (!rightsOf(next).every((it) => rightsOf(old).includes(it))) expect.fail(told());

    for (const object of pods()) {
      const [before, after] = admissions(object, old, next);
      const [isGained, isLost] = [after.some((it) => !before.includes(it)), before.some((it) => !after.includes(it))];
      seen.byNewAlone += Number(isGained);
      seen.byOldAlone += Number(isLost);
      if ((isGained && change !== "new-version") || (isLost && change === "none")) expect.fail(told(object));
      if (!isGained) continue;

      const unlabelled = { ...object, metadata: { ...object.metadata, labels: {} } };
      const [inAny] = admissions(unlabelled, inAnyVersion(old, next));
      const isPinnedWhole = old.pins?.free.every((path) => path[2] !== "securityContext");
      const wasPinned = pinned.some((it) =>
        privilegesOf(object).every((privilege) => privilegesOf(it).includes(privilege)),
      );
      if (!after.every((it) => inAny.includes(it)) || (isPinnedWhole && !wasPinned)) expect.fail(told(object));
    }
  }
  for (const count of Object.values(seen)) expect(count, JSON.stringify(seen)).toBeGreaterThan(25);
});

test("a file that is only written in another way is no change", () => {
  for (const { old } of trials(100 * effort)) {
    const annotated = { ...old.document, minGKEVersion: "1.32", exemptions: old.document.exemptions?.toReversed() };
    expect(diffAllowlists(old, readAllowlist(annotated).value), yaml(annotated)).toEqual({
      change: "none",
      reasons: [],
    });
  }
});

test("pruning keeps the given pod, and never widens", () => {
  let narrowed = 0;
  for (const { old, pinned } of trials(200 * effort)) {
    const object = pinned.at(-1);
    if (!admissions(object, old)[0].includes(`standard ${now}`)) continue;
    const [pruned] = pruneAllowlists([old], targetsFor([object], { profile: "standard" }));
    const { change, reasons } = diffAllowlists(old, pruned);
    expect(admissions(object, pruned)[0], yaml(old.document, object)).toContain(`standard ${now}`);
    expect(change, `${JSON.stringify(reasons)}\n${yaml(old.document, pruned.document, object)}`).toMatch(
      /none|narrower/,
    );
    narrowed += Number(change === "narrower");
  }
  expect(narrowed).toBeGreaterThan(25);
});
