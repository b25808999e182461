import { describe, expect, test } from "vitest";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { diffAllowlists } from "../../../rules/diff/diff.ts";
import { formatProblem } from "../../../rules/documents/problems.ts";
import { gkeDocument } from "../../../rules/export/gke-document.ts";
import { pruneAllowlists } from "../../../rules/generation/prune.ts";
import { widenAllowlist } from "../../../rules/generation/widen.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { checkFile } from "../../../rules/upload/check-file.ts";
import { liveSynchronizer } from "../../../schemas/documents/synchronizer.ts";
import {
  allowlist,
  compiled,
  decideOn,
  documentsIn,
  meshInit,
  mismatches,
  now,
  pod,
  sidecarAllowlist,
  synchronizer,
  workloadOf,
  yaml,
} from "../../support/objects.ts";

const limited = { exemptions: ["autogke-disallow-hostnamespaces"], annotations: { "hallpass.io/namespaces": "tools" } };

function verified(document) {
  const [{ errors, warnings }] = checkFile(Buffer.from(yaml(document)), now).documents;
  const format = (problems) => problems.map((problem) => formatProblem("f.yaml", problem));
  return { errors: format(errors), warnings: format(warnings) };
}

const validWith = (warning: string) => ({ errors: [], warnings: [expect.stringContaining(warning)] });
const change = (before, after) => diffAllowlists(compiled(before), compiled(after)).change;
const exportedCriteria = (document) => documentsIn(yaml(gkeDocument(compiled(document))))[0].matchingCriteria;

function targetOf(object) {
  const workload = workloadOf(object);
  return { workload, needs: needsOf(workload, "standard") };
}

/** How many of a crowd of allowlists, too many to try one by one, the index offers for a pod. */
function candidatesAmong(fields, object): number {
  const crowd = Array.from({ length: 100 }, (_, at) => compiled(allowlist({ name: `a${at}`, ...fields })));
  const { workload, needs } = targetOf(object);
  const index = new AllowlistIndex(crowd);
  // Each search indexes a few more of those that it has tried.
  return Array.from({ length: 20 }, () => [...index.candidates(workload, needs)].length).at(-1);
}

describe.each(["configMapRef", "secretRef"])("a %s without a name", (type) => {
  const taking = (source) => ({ envFrom: [{ [type]: source }] });

  describe.each([{}, { name: "" }])("written %j", (source) => {
    const nameless = allowlist({ ...limited, entry: taking(source) });

    test("is valid, with a warning", () => {
      expect(verified(nameless)).toEqual(
        validWith(`containers[0].envFrom[0].${type}: has no name, so it admits nothing`),
      );
      const initContainers = [{ name: "setup", image: "setup", ...taking(source) }];
      expect(verified(allowlist({ ...limited, criteria: { initContainers } }))).toEqual(validWith("initContainers[0]"));
    });

    test("leaves the rest of its entry in force", () => {
      expect(mismatches(pod(), nameless)).toEqual([]);
      expect(candidatesAmong({ entry: taking(source) }, pod())).toBe(100);
    });

    test.each(["settings", ""])("does not admit the source %j", (name) => {
      const object = pod({ container: taking({ name }) });
      expect(mismatches(object, nameless)).toEqual([`containers[main].envFrom: ${type} ${name} is not listed`]);
    });

    test("grants nothing in a diff, an export or a pruned file", () => {
      expect(change(allowlist(limited), nameless)).toBe("none");
      expect(change(nameless, allowlist({ ...limited, entry: taking({ name: "settings" }) }))).toBe("new-version");
      expect(exportedCriteria(nameless).containers[0].envFrom).toEqual([]);
      const [pruned] = pruneAllowlists([compiled(nameless)], [targetOf(pod())]);
      expect(pruned.document.matchingCriteria.containers[0].envFrom).toBeUndefined();
    });
  });

  test("is unreadable in a pod", () => {
    expect(() => workloadOf(pod({ container: taking({}) }))).toThrow("missing");
  });

  test("is an error where the name is misspelt", () => {
    const { errors } = verified(allowlist({ entry: taking({ nmae: "settings" }) }));
    expect(errors).toEqual([expect.stringContaining("nmae: unknown field. Did you mean name?")]);
  });
});

describe("fsGroupChangePolicy", () => {
  const criteriaWith = (fsGroupChangePolicy) => ({ criteria: { securityContext: { fsGroupChangePolicy } } });
  const listing = (policy) => allowlist({ ...limited, ...criteriaWith(policy) });

  test.each(["OnRootMismatch", "Always"])("%s is valid, with a warning", (policy) => {
    expect(verified(listing(policy))).toEqual(validWith("fsGroupChangePolicy: only GKE's older schema has it"));
  });

  test("is an error where it or its value is misspelt", () => {
    expect(verified(listing("always")).errors).toEqual([expect.stringContaining("Write OnRootMismatch or Always.")]);
    expect(verified(allowlist({ criteria: { securityContext: { fsGroupChangePolicey: "Always" } } })).errors).toEqual([
      expect.stringContaining("Did you mean fsGroupChangePolicy?"),
    ]);
  });

  test.each([
    ["OnRootMismatch", undefined, true],
    ["OnRootMismatch", { fsGroup: 1, fsGroupChangePolicy: "OnRootMismatch" }, true],
    ["OnRootMismatch", { fsGroupChangePolicy: "Always" }, false],
    ["OnRootMismatch", { fsGroup: 0 }, false],
    ["Always", { fsGroup: 1 }, true],
    ["Always", { fsGroupChangePolicy: "OnRootMismatch" }, false],
    [undefined, { fsGroupChangePolicy: "OnRootMismatch" }, true],
  ])("%s and a pod with %j match: %s", (policy, securityContext, isMatch) => {
    const object = pod({ securityContext });
    const difference = expect.stringMatching(`^securityContext.fsGroupChangePolicy: is \\w+, not ${policy}$`);
    expect(mismatches(object, listing(policy))).toEqual(isMatch ? [] : [difference]);
    expect(candidatesAmong(criteriaWith(policy), object)).toBe(isMatch ? 100 : 0);
  });

  test.each([
    ["Always", undefined, "wider"],
    ["Always", "OnRootMismatch", "wider"],
    [undefined, "Always", "narrower"],
  ])("from %s to %s is %s", (before, after, expected) => {
    expect(change(listing(before), listing(after))).toBe(expected);
  });

  test("goes when a workload with another is added, and otherwise stays", () => {
    const listed = compiled(listing("OnRootMismatch"));
    const contextOf = ({ document }) => document.matchingCriteria.securityContext;
    const kept = { fsGroupChangePolicy: "OnRootMismatch" };
    expect(contextOf(widenAllowlist(listed, targetOf(pod({ securityContext: { fsGroup: 1 } })), {}))).toBeUndefined();
    expect(contextOf(widenAllowlist(listed, targetOf(pod({ hostIPC: true })), {}))).toEqual(kept);
    expect(contextOf(pruneAllowlists([listed], [targetOf(pod())])[0])).toEqual(kept);
  });

  test("is left out of an export", () => {
    expect(exportedCriteria(listing("Always")).securityContext).toEqual({});
  });
});

describe("a volume entry with several sources", () => {
  const [hostPath, configMap] = [{ hostPath: { path: "/" } }, { configMap: { name: "settings" } }];
  const listing = (...sources) =>
    allowlist({ ...limited, criteria: { volumes: [Object.assign({ name: "v" }, ...sources)] } });
  const several = listing(hostPath, configMap);

  test("is valid, with a warning", () => {
    expect(verified(several)).toEqual(validWith("volumes[0]: has hostPath and configMap, so it admits no volume"));
  });

  test.each([hostPath, configMap, { emptyDir: {} }, { ...hostPath, ...configMap }])("does not admit %j", (source) => {
    expect(mismatches(pod({ volumes: [{ name: "v", ...source }] }), several)).toEqual([
      expect.stringMatching(/^volumes\[v\]: .*is not listed$/),
    ]);
  });

  test("grants nothing in a diff or an export", () => {
    expect(change(several, listing(hostPath))).toBe("wider");
    expect(exportedCriteria(several).volumes).toEqual([]);
  });
});

test("an empty list of containers is valid, and admits no pod", () => {
  const empty = allowlist({ ...limited, criteria: { containers: [] } });
  expect(verified(empty)).toEqual(validWith("containers: there are none, so it admits no pod"));
  expect(mismatches(pod(), empty)).toEqual([expect.stringContaining("containers[main]: has no entry")]);
});

test("an empty list of containers admits no pod whose containers are all sidecars", () => {
  const initContainers = [{ name: "setup", image: "setup", securityContext: { privileged: true } }];
  const sidecar = { ...sidecarAllowlist(), matchingCriteria: { containers: [meshInit] } };
  const admits = (containers) =>
    decideOn(pod({ initContainers, containers: [meshInit] }), [
      allowlist({ criteria: { initContainers, containers } }),
      sidecar,
    ]).allowed;
  expect([admits([]), admits([{ name: "spare", image: "spare" }])]).toEqual([false, true]);
});

test("a host path is warned of at its own entry, after one that admits nothing", () => {
  const volumes = [
    { name: "a", hostPath: { path: "/a" }, configMap: {} },
    { name: "b", hostPath: { path: "^/.*$" } },
  ];
  const annotations = { ...limited.annotations, "hallpass.io/patterns": "true" };
  expect(verified(allowlist({ ...limited, annotations, criteria: { volumes } })).warnings).toContainEqual(
    expect.stringContaining("volumes[1].hostPath.path: the pattern admits any folder"),
  );
});

test("a synchronizer without a spec is valid, and installs nothing", () => {
  expect(verified({ ...synchronizer("s", []), spec: undefined })).toEqual(validWith("spec: missing"));
  const metadata = { name: "s", uid: "1", generation: 1, resourceVersion: "1" };
  expect(liveSynchronizer.parse({ metadata }).spec).toEqual({ allowlistPaths: [] });
});
