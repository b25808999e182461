import { connect } from "nats";
import { systemClock } from "../../clients/control/clock.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { silentLog } from "../../clients/logs/silent.ts";
import { Connection } from "../../clients/nats/connection.ts";
import { freePort, isListening, loopback } from "../../infra/processes/ports.ts";
import { runToEnd } from "../../infra/processes/run.ts";
import { findProgram } from "../../infra/programs/programs.ts";
import { records } from "../../schemas/nats/records.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { startCluster } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { pipelineTarget, startMinio } from "../support/minio.ts";
import { allowlist, pod, yaml } from "../support/objects.ts";
import { judge, percentile, printRow, timed } from "./figures.ts";

const uploads = 100;
/** As in the benchmark of `check`. */
const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
const file = (name) => yaml(allowlist({ name, entry: { image: name } }));

/** From an S3 put to the API server admitting the pod. Each upload is followed by one round of the floor. */
export async function run() {
  let buckets;
  let floorUrl;
  const cluster = await startCluster({
    progress: console.error,
    async pipeline(workspace, nats) {
      floorUrl = await startBareNats(workspace);
      const minio = await startMinio(workspace, {
        ...pipelineTarget(nats),
        FLOOR: { url: floorUrl, subject: "floor" },
      });
      buckets = {
        real: await minio.createBucket("allowlists", "PIPELINE"),
        floor: await minio.createBucket("floor", "FLOOR"),
      };
      return {
        sources: [{ name: "minio", url: "s3://allowlists", endpoint: minio.endpoint, default: true }],
        reconcileEvery: "1m",
      };
    },
  });
  const bare = await connect({ servers: floorUrl });
  try {
    await cluster.addNamespace("tools");
    await buckets.real.put("team/first.yaml", file("first"));
    await cluster.sync("team", ["team/*"]);
    await cluster.ready("team");

    const events = bare.subscribe("floor")[Symbol.asyncIterator]();
    await bare.flush();
    const [real, floor] = [[], []];
    for (let at = 0; at < uploads; at++) {
      real.push(await untilAdmitted(cluster, buckets.real, `workload-${at}`));
      await systemClock.sleep(100);
      floor.push(await bareRound(cluster, buckets.floor, events, `floor-${at}`));
    }
    report("put to pod admitted", "put, its notification, one API write", real, floor);
    await timeRevocations(cluster, bare);
  } finally {
    await bare.close();
    await cluster.stop();
  }
}

async function untilAdmitted(cluster, bucket, name) {
  const subject = pod({ container: { image: name } });
  if (!(await cluster.denial(subject))) throw new Error(`${name} was admitted before its upload`);
  return timed(async () => {
    const deadline = AbortSignal.timeout(90_000);
    await bucket.put(`team/${name}.yaml`, file(name));
    while (await cluster.denial(subject)) {
      deadline.throwIfAborted();
      await systemClock.sleep(2);
    }
  });
}

function bareRound(cluster, bucket, events, name) {
  return timed(async () => {
    await bucket.put(`${name}.yaml`, file(name));
    await events.next();
    await cluster.api.put(
      { ...resources.secrets, namespace: "tools" },
      { metadata: { name }, stringData: { file: file(name) } },
    );
  });
}

async function startBareNats(workspace) {
  const port = await freePort();
  workspace.processes.start("floor", {
    command: await findProgram("nats-server", workspace),
    args: ["-a", loopback, "-p", String(port)],
  });
  await workspace.processes.waitUntil("floor", () => isListening(port));
  return `nats://${loopback}:${port}`;
}

/** From starting `hallpass revoke` to the API server refusing the pod. Each revocation stays, so the last has 99 beside it. */
async function timeRevocations(cluster, bare) {
  const { workspace, nats } = cluster.stack;
  const connection = await Connection.open(
    { url: nats.url, credentials: nats.pipelineCredentials },
    { name: "bench", log: silentLog },
  );
  const writes = connection.nats
    .subscribe(subjects.catalogUpdates(records.revocation.filter()))
    [Symbol.asyncIterator]();
  const [real, floor, starts] = [[], [], []];
  for (let at = 0; at < uploads; at++) {
    const name = `workload-${at}`;
    const [subject, deadline] = [pod({ container: { image: name } }), AbortSignal.timeout(90_000)];
    if (await cluster.denial(subject)) throw new Error(`${name} was refused before its revocation`);
    const startedAt = performance.now();
    const revoking = outputOf(
      hallpass(["revoke", name, "--reason", "bench", "--timeout", "60s", "--dir", workspace.folder.root], { env }),
    );
    // Until its write there is nothing to ask about, and asking would take a core from the command.
    await Promise.race([writes.next(), revoking]);
    starts.push(performance.now() - startedAt);
    for (; !(await cluster.denial(subject)); await systemClock.sleep(2)) deadline.throwIfAborted();
    real.push(performance.now() - startedAt);
    await revoking;
    await systemClock.sleep(100);
    floor.push(
      await timed(async () => {
        await runToEnd(process.execPath, ["-e", "0"], { env });
        await bare.flush();
        await cluster.api.put(
          { ...resources.secrets, namespace: "tools" },
          { metadata: { name }, stringData: { name } },
        );
      }),
    );
  }
  await connection.close();
  report("revoke's start to pod refused", "node -e 0, NATS and back, one API write", real, floor);
  printRow(
    "Of Hallpass's: until the command's write",
    ...[50, 99, 100].map((rank) => percentile(starts, rank).toFixed(0)),
  );
}

function report(ourWay, leastWay, real, floor) {
  const ranks = [50, 99, 100];
  const [ours, min] = [real, floor].map((samples) => ranks.map((rank) => percentile(samples, rank)));
  printRow(`ms, over ${uploads} rounds`, "p50", "p99", "max");
  printRow(`Hallpass: ${ourWay}`, ...ours.map((ms) => ms.toFixed(0)));
  printRow(`Floor: ${leastWay}`, ...min.map((ms) => ms.toFixed(0)));
  printRow("Ratio", ...ours.map((ms, at) => (ms / min[at]).toFixed(1)));
  judge("p99 at most 500 ms", ours[1] <= 500);
}
