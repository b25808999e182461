import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { App } from "aws-cdk-lib";
import { AwsSolutionsChecks } from "cdk-nag";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { readPipelineConfig } from "../../cli/config/read.ts";
import { readDeployment, Unpacker } from "../../functions/hosts/aws/deployment.ts";
import { functions } from "../../functions/table.ts";
import { createStack } from "../../infra/aws/stack.ts";
import { noMetadataServerEnv } from "../../infra/local/services/pipeline.ts";
import { runToEnd } from "../../infra/processes/run.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { synthesize } from "../support/aws.ts";
import { hallpass } from "../support/command.ts";
import { serve } from "../support/http.ts";
import { describeWith } from "../support/needs.ts";
import { documentsIn, yaml } from "../support/objects.ts";
import { testWorkspace } from "../support/workspace.ts";

const workspace = testWorkspace();
const { folder } = workspace;
afterAll(() => workspace.close());

const variants = {
  "as init writes it": {},
  "with everything": {
    sources: [
      { name: "main", url: "s3://example-new/platform", default: true },
      { name: "old", url: "s3://example-old" },
      { name: "google", url: "gs://example", credentials: "google.json" },
    ],
    registries: [{ host: "registry.example.com" }],
    dockerConfig: "docker.json",
    advisories: { url: "s3://example-old/osv/all.zip" },
    exports: [{ name: "gke", url: "gs://example-out", credentials: "google.json" }],
    gcsPush: { audience: "a", serviceAccounts: ["a@example.com"] },
    aws: {
      existingBuckets: ["example-old"],
      vpc: { id: "vpc-0a1b2c3d", subnets: ["subnet-0a1b2c3d"] },
      alarmEmail: "a@example.com",
    },
  },
};
const configWith = (changes) =>
  folder.write(
    `fleet/${randomUUID()}.yaml`,
    yaml({ ...documentsIn(readFileSync(folder.path("fleet/hallpass.yaml")))[0], ...changes }),
  );
const stacks = {};

beforeAll(async () => {
  await hallpass(["init", "--dir", folder.path("fleet"), "--nats-url", "tls://nats.example.com"]);
  for (const name of ["google", "docker"]) folder.write(`fleet/${name}.json`, '{"secret": "hunter2-hunter2-hunter2"}');
  for (const [name, changes] of Object.entries(variants))
    stacks[name] = await synthesize(workspace, configWith(changes));
});

describe.each(Object.keys(variants))("the stack, %s,", (name) => {
  test("passes cdk-nag", async () => {
    const app = new App({ outdir: folder.path(randomUUID()) });
    createStack(app, await readPipelineConfig(configWith(variants[name])));
    const { violations } = new AwsSolutionsChecks(app).validateScope(app);
    expect(
      violations.map(
        ({ ruleName, violatingResources }) => `${ruleName} ${violatingResources.map((it) => it.constructPath)}`,
      ),
    ).toEqual([]);
  });

  describeWith(["cfn-lint-python"], "and", () => {
    test("cfn-lint", async () => {
      const args = [
        "-c",
        "from cfnlint.runner import main; main()",

        "--template",
        stacks[name].templateFile,
      ];
      expect(await runToEnd(installedProgram("cfn-lint-python"), args)).toMatchObject({ stdout: "", status: 0 });
    });
  });

  test("has no secret in its template or its assets", () => {
    const { out } = stacks[name];
    const files = readdirSync(out, { recursive: true }).filter((file) => file.endsWith(".json"));
    const everything = files.map((file) => readFileSync(join(out, file), "utf8")).join();
    const middleOf = (file) =>
      readFileSync(folder.path(`fleet/${file}`), "utf8")
        .replace(/-----.*\n/, "")
        .slice(25, 55);
    expect(everything).toContain(middleOf("keys/root.pub"));
    for (const file of ["keys/root.key", "keys/pipeline.key", "nats/pipeline.nk", "nats/observer.nk"])
      expect(everything).not.toContain(middleOf(file));
    expect(everything).not.toContain("hunter2");
  });

  test("keeps its buckets private, encrypted, versioned and beyond its own life", () => {
    const buckets = stacks[name].resourcesOf("S3::Bucket").filter(({ id }) => !id.includes("AccessLogs"));
    const kept = {
      DeletionPolicy: expect.stringMatching(/^Retain/),
      VersioningConfiguration: { Status: "Enabled" },
      BucketEncryption: {},
      PublicAccessBlockConfiguration: { BlockPublicPolicy: true, RestrictPublicBuckets: true },
    };
    expect(buckets).toMatchObject([
      { ...kept, NotificationConfiguration: { QueueConfigurations: { length: 3 } } },
      kept,
    ]);
  });
});

test("each function gets only what it uses", () => {
  const { lambdas, dispatcher } = stacks["with everything"];
  const grantsOf = ({ statements }) =>
    [
      ...JSON.stringify(statements).match(/(?<=secret:hallpass\/)\w+/g),
      ...statements
        .flatMap(({ Action }) => Action)
        .filter((action) => !/^(logs|ec2|secretsmanager):|^sqs:(?!Receive)/.test(action)),
    ]
      .filter((it, at, all) => all.indexOf(it) === at)
      .join(" ");
  const [reads, writes] = ["s3:GetObject s3:ListBucket", "s3:GetObject s3:PutObject s3:ListBucket"];
  expect(Object.fromEntries(lambdas.map((it) => [it.FunctionName.slice("hallpass-".length), grantsOf(it)]))).toEqual({
    "verify-upload": `connection signing sources ${reads} sqs:ReceiveMessage`,
    "verify-images": `connection signing registries sources ${reads}`,
    publish: `connection signing sources ${reads} s3:PutObject`,
    reconcile: `connection signing sources exports ${reads} s3:PutObject`,
    "export-gke": `connection signing exports ${writes}`,
    "keep-revocations": `connection signing ${writes}`,
    "advance-rollouts": `connection signing ${writes}`,
    "keep-rollouts": `connection signing ${writes}`,
    "archive-events": `connection signing ${writes}`,
    "record-status": "connection signing",
    "record-decisions": "connection",
    "record-inventory": "connection signing",
    "record-runtime": "connection",
    "record-tracing": "connection signing",
    "record-census": "connection signing",
    "record-use": "connection signing",
    "refresh-advisories": "connection signing",
    "detect-drift": `connection signing ${reads}`,
    "gcs-push": "connection",
  });
  expect([grantsOf(dispatcher), new Set(lambdas.map(({ Runtime }) => Runtime))]).toEqual([
    "connection lambda:InvokeFunction",
    new Set(["nodejs24.x"]),
  ]);
});

test("no statement but the VPC's is for every resource, and a source is read only below its folder", () => {
  const { lambdas, dispatcher } = stacks["with everything"];
  const statements = [...lambdas, dispatcher].flatMap((it) => it.statements);
  expect(statements.filter(({ Action, Resource }) => Resource === "*" && !String(Action).startsWith("ec2:"))).toEqual(
    [],
  );
  expect(
    JSON.stringify(lambdas[0].statements.filter(({ Action }) => Action === "s3:GetObject")).match(/[\w-]+\/\*/g),
  ).toEqual(["platform/*", "example-old/*"]);
  const drift = lambdas.find(({ FunctionName }) => FunctionName === "hallpass-detect-drift");
  expect(JSON.stringify(drift.statements)).toContain("example-old/osv/all.zip*");
});

test("only archive-events can write the audit trail, and it cannot write a revocation", () => {
  const foldersOf = (name) => {
    const { statements } = stacks["as init writes it"].lambdas.find(({ FunctionName }) => FunctionName.endsWith(name));
    return JSON.stringify(statements.filter(({ Action }) => Action.includes("s3:PutObject"))).match(/\w+(?=\/\*)/g);
  };
  expect(["archive-events", "reconcile"].map(foldersOf)).toEqual([
    ["decisions", "changes", "holdings", "runtime"],
    ["revocations", "rollouts", "signatures"],
  ]);
});

test("a secret file is named after its owner, so that removing one source does not give its credential to the next", () => {
  const { config } = readDeployment(stacks["with everything"].lambdas[0].folder);
  expect([config.sources[2].credentials, config.exports[0].credentials]).toEqual(["sources-google", "exports-gke"]);
});

test("a Docker config that needs a helper is refused before anything is pushed", async () => {
  const config = configWith({ dockerConfig: folder.write("helped.json", '{"credsStore": "desktop"}') });
  const env = { ...noMetadataServerEnv, AWS_ENDPOINT_URL: (await serve(() => [500])).url };
  expect((await hallpass(["secrets", "push", "--config", config], { env })).stderr).toContain(
    "names a credential helper",
  );
});

test("the queue is set up as Lambda needs it, and alarms watch it all", () => {
  const { resourcesOf, lambdas } = stacks["as init writes it"];
  const { VisibilityTimeout, RedrivePolicy } = resourcesOf("SQS::Queue").find((it) => it.RedrivePolicy);
  expect([VisibilityTimeout >= 6 * lambdas[0].Timeout, RedrivePolicy.maxReceiveCount]).toEqual([true, 5]);
  expect(resourcesOf("Lambda::EventSourceMapping")).toMatchObject([
    { FunctionResponseTypes: ["ReportBatchItemFailures"] },
  ]);
  expect(resourcesOf("Events::Rule")).toMatchObject(Array(5).fill({ ScheduleExpression: "rate(1 minute)" }));
  const alarms = resourcesOf("CloudWatch::Alarm").filter(({ AlarmActions }) => AlarmActions.length > 0);
  expect(alarms.map((it) => `${it.MetricName} ${it.Statistic} ${it.Threshold} ${it.TreatMissingData}`)).toEqual([
    "DeadLetters Sum 1 notBreaching",
    "Retries Sum 1 notBreaching",
    "Backlog Minimum 1000 breaching",
    "ApproximateNumberOfMessagesVisible Maximum 1 notBreaching",
    "ApproximateAgeOfOldestMessage Maximum 900 notBreaching",
    ...functions.map(() => "Errors Sum 1 notBreaching"),
  ]);
});

test("a folder's place is taken by the bucket that the stack made", async () => {
  const [{ folder: bundle, Environment }] = stacks["as init writes it"].lambdas;
  vi.stubEnv(Object.keys(Environment.Variables)[0], "made-by-the-stack");
  vi.stubEnv("TMPDIR", folder.root);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { config } = await new Unpacker({ ...readDeployment(bundle), secrets: [] }).unpack();
  expect(config.sources).toMatchObject([{ url: "s3://made-by-the-stack", folder: undefined }]);
});

test.each([
  [{ nats: { url: "tls://a:secret@nats.example.com" } }, "holds a password"],
  [{ sources: [{ name: "a", url: "s3://a-bucket", profile: "p" }] }, "Remove profile"],
  [{ sources: [{ name: "a", url: "gs://a-bucket" }] }, "no default Google credentials"],
  [{ nats: { url: "tls://nats.example.com", ca: "nats/ca.key" } }, "holds a private key"],
  [{ aws: { existingBuckets: ["typo"] } }, "is in the bucket typo"],
])("%j cannot be deployed", async (changes, message) => {
  const config = await readPipelineConfig(configWith(changes));
  expect(() => createStack(new App({ outdir: folder.path(randomUUID()) }), config)).toThrow(message);
});
