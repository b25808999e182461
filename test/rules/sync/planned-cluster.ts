import { expect } from "vitest";
import { admittedBy } from "../../../rules/admission/running-pods.ts";
import { fileId } from "../../../rules/catalog/paths.ts";
import { indexParts } from "../../../rules/catalog/source-index.ts";
import { planCluster } from "../../../rules/sync/cluster-plan.ts";
import { allowlistNames, compileEntry } from "../../../rules/sync/content.ts";
import { reportFiles } from "../../../rules/sync/file-reports.ts";
import { reportOf } from "../../../rules/sync/holds.ts";
import { InForce } from "../../../rules/sync/in-force.ts";
import { lineageOf, workloadId } from "../../../rules/workload/lineage.ts";
import { records } from "../../../schemas/nats/records.ts";
import { pod, workloadOf } from "../../support/objects.ts";
import { makeKeys, settings } from "../../support/signing.ts";

export const keys = makeKeys();
export const graceMs = 600_000;
export const live = (name, allowlistPaths, more = {}) => ({
  metadata: { name, uid: more.uid ?? name },
  spec: { allowlistPaths, ...more },
});
export const removal = (generation, path = "a.yaml") => ({
  path,
  generation,
  removal: { generation, reason: "deleted" },
});

/** A privileged pod or template. `changes` are to the workload, such as its `kind` or `owner`. */
export function dependent(changes = {}, manifest = pod()) {
  const workload = { ...workloadOf(manifest), ...changes };
  return { workload, profile: "autopilot", family: workload.name, digests: [], partOf: lineageOf(workload).at(-1) };
}

/** What a cluster runs. Those in `others` exist, and need no allowlist. */
export const running = (dependents, others = []) => ({
  workloads: () => ({
    dependents,
    exists: (it) => [...dependents, ...others].some(({ partOf }) => workloadId(partOf) === workloadId(it)),
  }),
});

const compile = ({ value }) => compileEntry(value);

/** A cluster whose every plan is stored at once. `hear` replaces a value even with an older one, as a restart could. */
export function cluster(...synchronizers) {
  const state = { settings: settings(), synchronizers, heard: new Map(), index: [], now: 0, revoked: new Map() };
  let stored = { files: new Map(), holds: new Map() };
  function step(changes = {}) {
    Object.assign(state, changes);
    const invalidations = { allowlists: state.revoked, images: new Map() };
    const plan = planCluster({
      hasRead: () => true,
      released: new Set(),
      ...running([]),
      ...state,
      settings: { value: state.settings, keyId: keys.signer.keyId },
      stored: { ...stored, files: state.stored ?? stored.files },
      invalidations,
      indexOf: () => state.index,
      compile,
      removalGraceMs: graceMs,
    });
    [stored, state.stored] = [plan, undefined];
    const reports = reportFiles([...plan.requests.values()].flat(), plan, {
      hasRead: () => true,
      pending: () => undefined,
    });
    const inForce = new InForce(plan, compile, invalidations);
    const index = inForce.indexOf([
      ...inForce.current,
      ...[...plan.holds.values()].flatMap((it) => inForce.heldBy(it)),
    ]);
    return {
      plan,
      reports,
      phases: Object.fromEntries(reports.map(({ filePath, phase }) => [filePath, phase])),
      installed: [...plan.files.values()]
        .flatMap(({ entry }) => allowlistNames(entry?.value).map((name) => `${name}@${entry.value.path}`))
        .sort(),
      holds: [...plan.holds.values()].map(reportOf),
      admits: (it = dependent()) => admittedBy(it, index, state.now).length > 0,
    };
  }
  return {
    step,
    hear(...entries) {
      for (const signed of entries.map(keys.entry)) state.heard.set(fileId(signed.value), signed);
      return step();
    },
    list: (paths, at, fields = {}) =>
      step({
        index: indexParts("main", paths, at).map((part) => keys.sign(records.indexPart, { ...part, ...fields })),
      }),
  };
}

export function withInstalled(...synchronizers) {
  const it = cluster(...(synchronizers.length > 0 ? synchronizers : [live("s", ["*"])]));
  expect(it.hear({ names: ["x"] }).installed).toEqual(["x@a.yaml"]);
  return it;
}
