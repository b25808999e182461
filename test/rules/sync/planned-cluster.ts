import { expect } from "vitest";
import { fileId } from "../../../rules/catalog/paths.ts";
import { indexParts } from "../../../rules/catalog/source-index.ts";
import { allowlistNames, compileEntry } from "../../../rules/sync/content.ts";
import { reportFiles } from "../../../rules/sync/file-reports.ts";
import { planSync } from "../../../rules/sync/plan.ts";
import { records } from "../../../schemas/nats/records.ts";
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

/** A cluster whose every plan is stored at once. `hear` replaces a value even with an older one, as a restart could. */
export function cluster(...synchronizers) {
  const state = { settings: settings(), synchronizers, stored: new Map(), heard: new Map(), index: [], now: 0 };
  function step(changes = {}) {
    Object.assign(state, changes);
    const plan = planSync({
      hasRead: () => true,
      revoked: new Map(),
      neededAmong: () => new Set(),
      replaceableAmong: (leaving) => leaving,
      ...state,
      indexOf: () => state.index,
      compile: ({ value }) => compileEntry(value),
      removalGraceMs: graceMs,
    });
    state.stored = plan.files;
    const requests = [...plan.requests.values()].flat();
    const reports = reportFiles(requests, plan.files.values(), { hasRead: () => true, pending: () => undefined });
    return {
      plan,
      reports,
      phases: Object.fromEntries(reports.map(({ filePath, phase }) => [filePath, phase])),
      installed: [...plan.files.values()]
        .flatMap(({ entry }) => allowlistNames(entry?.value).map((name) => `${name}@${entry.value.path}`))
        .sort(),
    };
  }
  return {
    step,
    hear(...entries) {
      for (const signed of entries.map(keys.entry)) state.heard.set(fileId(signed.value), signed);
      return step();
    },
    list: (paths, at) =>
      step({ index: indexParts("main", paths, at).map((part) => keys.sign(records.indexPart, part)) }),
  };
}

export function withInstalled(...synchronizers) {
  const it = cluster(...(synchronizers.length > 0 ? synchronizers : [live("s", ["*"])]));
  expect(it.hear({ names: ["x"] }).installed).toEqual(["x@a.yaml"]);
  return it;
}
