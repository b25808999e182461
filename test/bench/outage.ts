import { readFileSync } from "node:fs";
import pMap from "p-map";
import { readLease, replicaLabel } from "../../agents/cluster/state/replica-lease.ts";
import { systemClock } from "../../clients/control/clock.ts";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { requestToken } from "../../infra/local/kubernetes/fake-kubelet.ts";
import { addNamespaceTo, denialIn, resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { controlPlaneFor } from "../support/control-plane.ts";
import { documentsIn, generated, yaml } from "../support/objects.ts";
import { driver, replicaOf } from "../support/replicas.ts";
import { Scratch } from "../support/scratch.ts";
import { testWorkspace } from "../support/workspace.ts";
import { judge, percentile, printRow, timed } from "./figures.ts";

const [sizes, warmUp, rounds, revocations] = [[1, 50, 500], 500, 1500, 5];
const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };

/** A controller's dry run of a pod, on an API server with Hallpass and on one without, in turn. */
export async function run() {
  const bare = testWorkspace(new Scratch());
  const cluster = await startCluster({ progress: console.error });
  try {
    const floor = await asController(await controlPlaneFor(bare), bare);
    const real = await asController(cluster.stack.description.kubeconfig, cluster.stack.workspace);
    await cluster.sync("all", ["*"]);
    const [sets, worst] = [[], { ordinary: 0, approved: 0 }];
    printRow(`ms, the median of ${rounds}`, "floor", "Hallpass", "ratio");
    for (const size of sizes) {
      const names = Array.from({ length: size - sets.length }, (_, at) => `driver-${sets.length + at}`);
      sets.push(...(await approve(cluster, names)));
      const { covered } = await coverage(cluster, size);
      const approved = replicaOf(sets[0]);
      for (const [kind, pod] of Object.entries({ ordinary: withoutPrivilege(approved), approved })) {
        const [least, ours] = await medians([floor, real], pod);
        worst[kind] = Math.max(worst[kind], ours / least);
        printRow(
          `${size} approved, ${covered} covered: an ${kind} pod`,
          ...[least, ours, ours / least].map((it) => it.toFixed(2)),
        );
      }
      await timeRevocations(cluster, real, size);
    }
    judge("an ordinary pod within 1.3 times the floor", worst.ordinary <= 1.3);
    judge("an approved pod within 2 times", worst.approved <= 2);
    for (const api of [floor, real]) api.close();
  } finally {
    await cluster.stop();
    await bare.close();
  }
}

/** With the controller's own token, since impersonation would add to the floor. */
async function asController(kubeconfig: string, { folder }) {
  const admin = new KubeApi({ kubeconfig });
  await addNamespaceTo(admin, "tools");
  const account = { namespace: "kube-system", account: "daemon-set-controller" };
  const token = await requestToken(admin, { ...account, audience: "https://kubernetes.default.svc" });
  admin.close();
  const [config] = documentsIn(readFileSync(kubeconfig));
  config.users[0].user = { token };
  return new KubeApi({ kubeconfig: folder.write("controller.kubeconfig", yaml(config)) });
}

/** Each gets an exact allowlist of its own. */
async function approve(cluster, names: string[], spec = {}) {
  const sets = names.map((name) => driver(name, spec));
  for (const set of sets) cluster.upload(`${set.metadata.name}.yaml`, yaml(generated(set)));
  const create = async (set) => {
    while (await cluster.denial(set)) await systemClock.sleep(200);
    return cluster.api.put(resourceOf(set), set);
  };
  return pMap(sets, create, { concurrency: 4 });
}

async function coverage(cluster, size: number) {
  for (; ; await systemClock.sleep(200)) {
    let outage;
    const scope = { resource: { ...resources.leases, namespace: "hallpass" }, labelSelector: replicaLabel };
    await cluster.api.list(scope, (lease) => (outage = readLease(lease).progress.health.outage));
    if (outage && outage.covered + outage.uncoveredCount === size) return outage;
  }
}

/** The same containers, of another controller in the same namespace. */
function withoutPrivilege(approved) {
  const pod = structuredClone(approved);
  pod.metadata.ownerReferences[0].uid = crypto.randomUUID();
  delete pod.spec.containers[0].securityContext;
  pod.spec.volumes = pod.spec.volumes.map(({ name }) => ({ name, emptyDir: {} }));
  return pod;
}

async function medians(apis: KubeApi[], pod) {
  const samples = apis.map(() => []);
  for (let round = 0; round < warmUp + rounds; round++)
    for (const [at, api] of apis.entries()) samples[at].push(await timed(() => api.dryRun(resourceOf(pod), pod)));
  return samples.map((times) => percentile(times.slice(warmUp), 50));
}

/** Of one more workload, which is node-critical and so covered. The command returns once the webhooks have lost it. */
async function timeRevocations(cluster, controller: KubeApi, size: number) {
  const [refused, confirmed, slowest] = [[], [], []];
  for (let at = 0; at < revocations; at++) {
    const name = `revoked-${size}-${at}`;
    const [set] = await approve(cluster, [name], { priorityClassName: "system-node-critical" });
    await coverage(cluster, size + 1);
    const pod = replicaOf(set);
    if (await denialIn(controller, pod)) throw new Error(`${name} was refused before its revocation`);
    const [startedAt, dir] = [performance.now(), cluster.stack.workspace.folder.root];
    const revoking = outputOf(
      hallpass(["revoke", name, "--reason", "bench", "--timeout", "60s", "--dir", dir], { env }),
    );
    while (!(await denialIn(controller, pod))) await systemClock.sleep(10);
    refused.push(performance.now() - startedAt);
    await revoking;
    confirmed.push(performance.now() - startedAt);
    await systemClock.sleep(200);
    slowest.push(await timed(() => controller.dryRun(resourceOf(pod), withoutPrivilege(pod))));
    await cluster.api.delete(resourceOf(set), name);
  }
  const median = (samples) => percentile(samples, 50).toFixed(0);
  printRow("  revoke's start to the pod refused", "", median(refused));
  printRow("  revoke's start to its confirmation", "", median(confirmed));
  printRow("  the first pod after the webhooks change", "", median(slowest));
}
