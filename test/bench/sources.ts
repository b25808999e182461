import { readFileSync } from "node:fs";
import { GetObjectCommand, paginateListObjectsV2 } from "@aws-sdk/client-s3";
import pMap from "p-map";
import { systemClock } from "../../clients/control/clock.ts";
import { jetStreamCatalog } from "../../clients/nats/store.ts";
import { ensureStreams } from "../../clients/nats/streams.ts";
import { example } from "../../infra/local/demo/example.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { startPipeline } from "../../infra/local/services/pipeline.ts";
import { encodeToken, subjects } from "../../schemas/nats/subjects.ts";
import { hallpass } from "../support/command.ts";
import { startMinio } from "../support/minio.ts";
import { testWorkspace } from "../support/workspace.ts";
import { judge, printRow, timed } from "./figures.ts";

const counts = [1000, 10_000];
const text = readFileSync(example.allowlist, "utf8");

/** From a worker's start on an empty NATS until the catalog has every file of a full bucket. */
export async function run() {
  const results = await withWorkspace(async (workspace) => {
    const minio = await startMinio(workspace);
    const rows = [];
    for (const count of counts) {
      console.error(`Uploading ${count} files…`);
      const name = `files-${count}`;
      const bucket = await minio.createBucket(name);
      const put = (at) => bucket.put(`team-${at % 100}/${at}.yaml`, text.replaceAll("log-shipper", `workload-${at}`));
      await pMap(Array(count).keys(), put, { concurrency: 16 });
      rows.push({
        count,
        floor: await withWorkspace((it) => copyAll(it, minio, name)),
        real: await withWorkspace((it) => publishAll(it, minio, name, count)),
      });
    }
    return rows;
  });

  printRow("seconds", "Hallpass", "floor", "ratio");
  for (const { count, real, floor } of results) {
    printRow(`${count} files`, (real / 1000).toFixed(1), (floor / 1000).toFixed(1), (real / floor).toFixed(1));
  }
  const [few, many] = results.map(({ real }) => real);
  judge("10,000 files in at most 60 s", many <= 60_000);
  judge(`at most 12 times the time for 1,000 (${(many / few).toFixed(1)})`, many <= 12 * few);
}

async function withWorkspace(use) {
  const workspace = testWorkspace();
  try {
    return await use(workspace);
  } finally {
    await workspace.close();
  }
}

async function publishAll(workspace, minio, bucket, count) {
  const nats = await startNats(workspace);
  const connection = await workspace.connect(nats.url, nats.pipelineCredentials);
  const written = new Set();
  connection.nats.subscribe(subjects.catalogUpdates("files.>"), { callback: (_, { subject }) => written.add(subject) });
  await connection.nats.flush();

  const ms = await timed(async () => {
    startPipeline(workspace, nats, {
      sources: [{ name: "minio", url: `s3://${bucket}`, endpoint: minio.endpoint, default: true }],
      reconcileEvery: "1m",
    });
    for (const deadline = AbortSignal.timeout(600_000); written.size < count; await systemClock.sleep(20))
      deadline.throwIfAborted();
  });
  const { files } = (await hallpass(["status", "--dir", workspace.folder.root, "-o", "json"])).json();
  if (files.filter(({ state }) => state === "verified").length !== count)
    throw new Error("not every file was verified");
  return ms;
}

/** The floor lists the bucket, reads each file and stores it in JetStream, in a process that is already warm. */
async function copyAll(workspace, { client }, Bucket) {
  const nats = await startNats(workspace);
  const connection = await workspace.connect(nats.url, nats.pipelineCredentials);
  await ensureStreams(connection, 1);
  const store = await jetStreamCatalog(connection);
  async function copy({ Key }) {
    const { Body } = await client.send(new GetObjectCommand({ Bucket, Key }));
    await store.put(encodeToken(Key), await Body.transformToByteArray(), 0);
  }
  return timed(async () => {
    for await (const page of paginateListObjectsV2({ client }, { Bucket }))
      await pMap(page.Contents ?? [], copy, { concurrency: 32 });
  });
}
