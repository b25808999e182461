import { randomBytes } from "node:crypto";
import {
  CreateBucketCommand,
  DeleteObjectCommand,
  PutBucketNotificationConfigurationCommand,
  PutObjectCommand,
  S3Client,
} from "@aws-sdk/client-s3";
import type { LocalNats } from "../../infra/local/services/nats-server.ts";
import type { Workspace } from "../../infra/local/workspace/workspace.ts";
import { notifierUser } from "../../infra/nats/accounts.ts";
import { freePort, loopback } from "../../infra/processes/ports.ts";
import { findProgram } from "../../infra/programs/programs.ts";
import { subjects } from "../../schemas/nats/subjects.ts";

/** NATS targets by name: where MinIO can send a bucket's events. */
export type Targets = Record<string, { url: string; subject: string; user?: string; password?: string }>;

export function pipelineTarget(nats: LocalNats): Targets {
  return {
    PIPELINE: { url: nats.url, subject: subjects.s3Events, user: notifierUser, password: nats.notifierPassword },
  };
}

/** Starts MinIO, and puts its credentials in this process's environment, where the SDK and a worker will look first. */
export async function startMinio(workspace: Workspace, targets: Targets = {}) {
  const [port, consolePort] = [await freePort(), await freePort()];
  const credentials = { accessKeyId: "hallpass", secretAccessKey: randomBytes(16).toString("hex") };
  Object.assign(process.env, {
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
  });

  const notifications = Object.entries(targets).flatMap(([name, { url, subject, user = "", password = "" }]) =>
    Object.entries({
      ENABLE: "on",
      ADDRESS: new URL(url).host,
      SUBJECT: subject,
      USERNAME: user,
      PASSWORD: password,
    }).map(([setting, value]) => [`MINIO_NOTIFY_NATS_${setting}_${name}`, value]),
  );
  workspace.processes.start("minio", {
    command: await findProgram("minio", workspace),
    args: [
      "server",
      workspace.folder.path("minio"),
      `--address=${loopback}:${port}`,
      `--console-address=${loopback}:${consolePort}`,
    ],
    env: {
      HOME: workspace.folder.root,
      MINIO_UPDATE: "off",
      MINIO_BROWSER: "off",
      MINIO_ROOT_USER: credentials.accessKeyId,
      MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
      ...Object.fromEntries(notifications),
    },
  });
  const endpoint = `http://${loopback}:${port}`;
  const ready = () =>
    workspace.processes.waitUntil("minio", async () => (await fetch(`${endpoint}/minio/health/cluster`)).ok);
  await ready();

  const client = new S3Client({ endpoint, credentials, region: "us-east-1", forcePathStyle: true });
  return {
    endpoint,
    client,
    ready,
    async createBucket(Bucket: string, target?: string) {
      await client.send(new CreateBucketCommand({ Bucket }));
      const queue = { QueueArn: `arn:minio:sqs::${target}:nats`, Events: ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"] };
      const notify = new PutBucketNotificationConfigurationCommand({
        Bucket,
        NotificationConfiguration: { QueueConfigurations: [queue] },
      });
      if (target) await workspace.processes.waitUntil("minio", () => client.send(notify));
      return {
        put: (Key: string, Body: string | Uint8Array) =>
          client.send(new PutObjectCommand({ Bucket, Key, Body: Buffer.from(Body) })),
        delete: (Key: string, VersionId?: string) => client.send(new DeleteObjectCommand({ Bucket, Key, VersionId })),
      };
    },
  };
}
