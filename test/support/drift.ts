import { dirname } from "node:path";
import { runToEnd } from "../../infra/processes/run.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { countPods, factsOfPod, summarizePod } from "../../rules/drift/workload-summary.ts";
import { AllowlistIndex } from "../../rules/matching/allowlist-index.ts";
import { compileEntry } from "../../rules/sync/content.ts";
import { noTotals } from "../../rules/use/history.ts";
import { allowlist, now, pod, workloadOf } from "./objects.ts";

export const hostMounts = [
  { name: "etc", mountPath: "/host/etc" },
  { name: "logs", mountPath: "/host/logs" },
  { name: "state", mountPath: "/state" },
];
export const hostVolumes = hostMounts.map(({ name }) => ({ name, hostPath: { path: `/srv/${name}` } }));

/** A privileged pod with three host mounts, and the allowlist that admits it. */
export function greedy({ name = "net", container = {}, metadata = {}, ...spec } = {}) {
  const main = { securityContext: { privileged: true }, volumeMounts: hostMounts, ...container };
  return {
    pod: pod({ hostPID: false, metadata: { name, ...metadata }, container: main, volumes: hostVolumes, ...spec }),
    allowlist: allowlist({
      name,
      exemptions: [
        "autogke-disallow-privilege",
        "autogke-no-write-mode-hostpath",
        ...(main.securityContext.capabilities ? ["autogke-default-linux-capabilities"] : []),
      ],
      entry: {
        ...main,
        volumeMounts: main.volumeMounts.map(({ name, mountPath, readOnly }) => ({ name, mountPath, readOnly })),
      },
      criteria: { hostPID: undefined, volumes: hostVolumes },
    }),
  };
}

/** A catalog entry that has these allowlists. */
export function entryWith(path: string, ...documents) {
  const upload = { version: "1", sha256: sha256(JSON.stringify(documents)), checkedAt: new Date(now).toISOString() };
  const content = {
    upload,
    documents: documents.map((body) => ({
      kind: body.kind,
      name: body.metadata.name,
      body: JSON.parse(JSON.stringify(body)),
    })),
    warnings: [],
    images: [],
    requires: [],
  };
  return { source: "bucket", path, generation: 1, trust: "", content };
}

/** What a cluster that has these entries would count of these pods, each as its own DaemonSet. */
export function workloadSummaryOf(pods, entries, { at = now, children = {} } = {}) {
  const allowlists = new AllowlistIndex(entries.flatMap((entry) => compileEntry(entry).allowlists));
  const basis = {
    allowlists,
    childrenOf: (digest) => children[digest] ?? [],
    isAudited: (namespace) => namespace === "kube-system",
  };
  return countPods(
    pods.map((object) => ({
      workload: { namespace: object.metadata.namespace, kind: "DaemonSet", name: object.metadata.name },
      standing: summarizePod({ workload: workloadOf(object), profile: "autopilot" }, factsOfPod(object), basis, at)
        .standing,
      hasStarted: true,
    })),
  );
}

/** One container's totals, as the gateway names them. */
export function runOf(name: string, totals = {}, more = {}) {
  const workload = { namespace: "tools", kind: "DaemonSet", name };
  return {
    workload,
    id: "0123456789ab",
    pod: `${name}-1`,
    container: "main",
    allowlists: [name],
    totals: { ...noTotals(), ...totals },
    programs: [],
    since: now - 3_600_000,
    isFromStart: true,
    isOver: false,
    ...more,
  };
}

/** Runs the command in a proposal's comments, as someone who pasted it into a shell would. */
export function runPatchIn(proposal: string, kubeconfig: string) {
  const env = {
    PATH: `${dirname(installedProgram("kubectl"))}:${process.env.PATH}`,
    KUBECONFIG: kubeconfig,
    KUBECACHEDIR: `${kubeconfig}-cache`,
  };
  return runToEnd("/bin/sh", ["-c", /kubectl patch .*/.exec(proposal)[0]], { env });
}
