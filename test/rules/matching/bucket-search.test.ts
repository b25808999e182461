import fc from "fast-check";
import { expect, test } from "vitest";
import { decide } from "../../../rules/admission/decide.ts";
import { LazyAllowlist, withTerms } from "../../../rules/allowlist/lazy.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { inOrder } from "../../../rules/matching/bucket-search.ts";
import { matches } from "../../../rules/matching/match.ts";
import { splitSidecars } from "../../../rules/matching/sidecars.ts";
import { arbitraryPod, effort, seeded } from "../../support/arbitrary-pods.ts";
import { crowds } from "../../support/crowds.ts";
import { compiled, digest, generated, now, workloadOf } from "../../support/objects.ts";

const profile = "standard";
const main = ({ spec }) => spec.containers[0];
const addEnv = (name, value) => (it) => Object.assign(main(it), { env: [...(main(it).env ?? []), { name, value }] });
const secure = (fields) => (it) =>
  Object.assign(main(it), { securityContext: { ...main(it).securityContext, ...fields } });

const podEdits = [
  ...["r.io/a", "r.io/a:latest", "r.io/a:2", `r.io/a:2@${digest("c")}`, `m.io/a@${digest("c")}`].map(
    (image) => (it) => Object.assign(main(it), { image }),
  ),
  ...[[], ["--id=1"], ["--id=2"], ["--id=1", "-v"]].map((args) => (it) => Object.assign(main(it), { args })),
  ...["1", "2", ""].flatMap((value) => ["ID", "PASSWORD", "INJECTED"].map((name) => addEnv(name, value))),
  ...["/a", "/b", "/b/../a"].map((path) => (it) => it.spec.volumes.splice(0, 1, { name: "v0", hostPath: { path } })),
  ...[{ privileged: true }, { privileged: false }, { runAsUser: 1 }, { capabilities: { add: ["bpf"] } }].map(secure),
  (it) => Object.assign(it.metadata, { namespace: "team-a" }),
  (it) => Object.assign(it.spec, { serviceAccountName: "agent" }),
  (it) => Object.assign(it.spec, { hostPID: !it.spec.hostPID }),
  (it) => Object.assign(main(it), { ports: [{ hostPort: 80 }] }),
  (it) => Object.assign(it.spec, { initContainers: [] }),
  (it) => Object.assign(main(it), { volumeMounts: main(it).volumeMounts?.map((at) => ({ ...at, readOnly: true })) }),
];

const annotate = (key, value) => (it) => Object.assign(it.metadata.annotations, { [key]: value });
const editEntry = (fields) => (it) => Object.assign(it.matchingCriteria.containers[0], fields);
const free = (path) => (it) => {
  const known = it.metadata.annotations;
  if (known["hallpass.io/exact"]) known["hallpass.io/free"] = `${known["hallpass.io/free"] ?? ""}\n${path}`;
};
function asVendorWritesIt({ metadata }) {
  for (const key of ["exact", "free"]) delete metadata.annotations[`hallpass.io/${key}`];
}

const allowlistEdits = [
  ...Array(4).fill(asVendorWritesIt),
  ...["image", "args", "args[0]", "env", "env[ID]", "env[*].value", "securityContext.runAsUser"].map((field) =>
    free(`containers[*].${field}`),
  ),
  ...["serviceAccountName", "volumes[v0].hostPath.path", "hostPID", "initContainers"].map(free),
  ...["^.*$", "^r\\.io/a(:.*)?$", "r.io/a"].map((image) => editEntry({ image })),
  editEntry({ args: ["^--id=.*$", "-v"] }),
  editEntry({ env: [{ name: "^[A-Z^$]+$" }] }),
  annotate("hallpass.io/namespaces", "^team-.*$, tools"),
  annotate("hallpass.io/service-accounts", "agent"),
  annotate("hallpass.io/strict", "true"),
  annotate("autopilot.gke.io/no-connect", "false"),
  (it) => Object.assign(it, { containerImageDigests: [{ containerName: "main0", imageDigests: [digest("c")] }] }),
  (it) => {
    annotate("hallpass.io/patterns", "true")(it);
    it.matchingCriteria.volumes?.splice(0, 1, { name: "^v.$", hostPath: { path: "^/a$" } });
  },
];

const some = (edits, maxLength) => fc.array(fc.constantFrom(...edits), { maxLength });
function edited(original, edits) {
  const copy = structuredClone(original);
  for (const edit of edits) edit(copy);
  return copy;
}

/** Pods that differ a little, and an allowlist that is loosely made from each. */
const family = fc.tuple(
  arbitraryPod,
  fc.array(
    fc.record({
      ofPod: some(podEdits, 2),
      ofAllowlist: some(allowlistEdits, 3),
      options: fc.record({ anyTag: fc.boolean(), strict: fc.boolean(), hidesValues: fc.boolean() }),
      isHeld: fc.constantFrom(false, false, false, true),
    }),
    { minLength: 30, maxLength: 30 },
  ),
);

function build([original, members], sidecars = []) {
  const pods = members.map(({ ofPod }) => edited(original, ofPod));
  const allowlists = members.map(({ ofAllowlist, options, isHeld }, at) => {
    const document = edited(generated(pods[at], { ...options, sidecars }), ofAllowlist);
    document.metadata.name = `a${(at * 7) % members.length}`;
    return isHeld ? withTerms(compiled(document), { held: {} }) : compiled(document);
  });
  const workloads = pods.map(workloadOf).flatMap((it, at) => {
    const debugged = { ...it.spec, ephemeralContainers: [{ ...it.spec.containers[0], name: "debug" }] };
    return [{ ...it, injectedEnv: new Set(["INJECTED"]) }, at % 4 === 0 ? { ...it, spec: debugged } : it];
  });
  return { allowlists, workloads, index: new AllowlistIndex(allowlists) };
}

test("a search gives the matches that trying every allowlist gives, in the same order", () => {
  const counts = { matched: 0, refused: 0, spared: 0 };
  fc.assert(
    fc.property(family, (drawn) => {
      const { allowlists, workloads, index } = build(drawn);
      for (const workload of workloads) {
        const needs = needsOf(workload, profile);
        const isMatch = (allowlist) => matches({ workload, needs, allowlist }, now);
        const expected = inOrder([allowlists]).filter(isMatch);
        expect(decide(workload, { profile, allowlists: index }, now).allowlist?.name).toBe(expected[0]?.name);
        const candidates = [...index.candidates(workload, needs)];
        expect(candidates.filter(isMatch).map(({ name }) => name)).toEqual(expected.map(({ name }) => name));
        counts.matched += expected.length;
        counts.refused += Number(expected.length === 0);
        counts.spared += allowlists.length - candidates.length;
      }
    }),
    { ...seeded, numRuns: 10 * effort, endOnFailure: true },
  );
  expect(Math.min(...Object.values(counts))).toBeGreaterThan(50);
});

test("a search gives the sidecar allowlists that trying each alone gives", () => {
  let covered = 0;
  fc.assert(
    fc.property(family, ([original, members]) => {
      // A sidecar's command cannot be a pattern.
      main(original).command = ["proxy"];
      original.spec.containers.push({ name: "app", image: "app" });
      const { allowlists, workloads, index } = build([original, members], ["main0"]);
      const alone = inOrder([allowlists]).map((it) => new AllowlistIndex([it]));
      for (const workload of workloads.slice(0, 30)) {
        const fitsIn = (allowlists) =>
          splitSidecars(workload, { profile, allowlists }, now)
            .fits.filter(({ container }) => container === workload.spec.containers[0])
            .map(({ allowlist }) => allowlist.name);
        const expected = alone.flatMap(fitsIn);
        expect(fitsIn(index)).toEqual(expected);
        covered += expected.length;
      }
    }),
    { ...seeded, numRuns: 4 * effort, endOnFailure: true },
  );
  expect(covered).toBeGreaterThan(100);
});

test.each(Object.entries(crowds))("among %s, a pod soon tries only its own", (_, crowd) => {
  const index = new AllowlistIndex(Array.from({ length: 40 }, (_, at) => compiled(crowd.allowlist(at))));
  const tried = (object) => {
    const workload = workloadOf(object);
    const [sidecar] = workload.spec.initContainers ?? [];
    const alone = { ...workload, spec: { ...workload.spec, containers: [] } };
    return (index.hasSidecars ? index.sidecarCandidates(sidecar, alone, []) : [...index.candidates(workload, [])])
      .length;
  };
  for (let search = 0; search < 3; search++) tried(crowd.pod(0));
  expect([tried(crowd.pod(27)), tried(crowd.pod(99))]).toEqual([1, 0]);
});

test("a pod that lacks what each of many exact allowlists pins tries none", () => {
  const crowd = crowds["exact allowlists that differ in an argument"];
  const index = new AllowlistIndex(Array.from({ length: 20 }, (_, at) => compiled(crowd.allowlist(at))));
  const lacking = workloadOf(edited(crowd.pod(0), [(it) => main(it).args.pop()]));
  expect([1, 2, 3].map(() => [...index.candidates(lacking, [])].length)).toEqual([20, 4, 0]);
});

test("a search finds an exact allowlist by a digest that is listed for its tag", () => {
  const crowd = crowds["exact allowlists that differ in an argument"];
  const containerImageDigests = [{ containerName: "main", imageDigests: [digest("c")] }];
  const all = Array.from({ length: 20 }, (_, at) => compiled({ ...crowd.allowlist(at), containerImageDigests }));
  const mirrored = edited(crowd.pod(9), [(it) => Object.assign(main(it), { image: `m.io/a@${digest("c")}` })]);
  const allowlists = new AllowlistIndex(all);
  for (let search = 0; search < 3; search++)
    expect([...allowlists.candidates(workloadOf(mirrored), [])]).toContain(all[9]);
  expect(decide(workloadOf(mirrored), { profile, allowlists }, now).allowlist).toBe(all[9]);
});

test("a search compiles no allowlist that a review would have left alone", () => {
  const crowd = crowds["exact allowlists that differ in the service account"];
  const lazy = Array.from({ length: 40 }, (_, at) => {
    const whole = compiled(crowd.allowlist(at));
    return new LazyAllowlist(whole, () => whole);
  });
  const policy = { profile, allowlists: new AllowlistIndex(lazy) };
  for (let review = 0; review < 5; review++) expect(decide(workloadOf(crowd.pod(39)), policy, now).allowed).toBe(true);
  expect(lazy.filter(({ isCompiled }) => isCompiled)).toEqual([lazy[39]]);
});

test("among many sidecar allowlists, a denial names one for the pod's namespace", () => {
  const crowd = crowds["sidecar allowlists that differ in the namespace"];
  const allowlists = new AllowlistIndex(Array.from({ length: 40 }, (_, at) => compiled(crowd.allowlist(at))));
  const altered = edited(crowd.pod(33), [(it) => Object.assign(it.spec.initContainers[0], { args: ["-x"] })]);
  for (let review = 0; review < 4; review++)
    expect(decide(workloadOf(altered), { profile, allowlists }, now).closest.allowlist.name).toBe("agent-33");
});

test("a huge pod is searched for by its namespace alone, and is still admitted", () => {
  const crowd = crowds["vendors' allowlists that differ in an argument"];
  const allowlists = new AllowlistIndex(Array.from({ length: 20 }, (_, at) => compiled(crowd.allowlist(at))));
  const huge = workloadOf(
    edited(crowd.pod(9), [(it) => Object.assign(main(it), { args: Array(20_000).fill(main(it).args).flat() })]),
  );
  expect([1, 2, 3].map(() => [...allowlists.candidates(huge, [])].length)).toEqual([20, 20, 20]);
  expect(decide(huge, { profile, allowlists }, now).allowlist.name).toBe("agent-9");
});
