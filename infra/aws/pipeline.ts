import { Annotations, Duration } from "aws-cdk-lib";
import type { IVpc, SubnetSelection } from "aws-cdk-lib/aws-ec2";
import { Rule, Schedule } from "aws-cdk-lib/aws-events";
import { LambdaFunction } from "aws-cdk-lib/aws-events-targets";
import { FunctionUrlAuthType, type IFunction } from "aws-cdk-lib/aws-lambda";
import { SqsEventSource } from "aws-cdk-lib/aws-lambda-event-sources";
import type { IBucket } from "aws-cdk-lib/aws-s3";
import type { ITopic } from "aws-cdk-lib/aws-sns";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import { Construct } from "constructs";
import type { Deployment } from "../../functions/hosts/aws/deployment.ts";
import type { Trigger, Use } from "../../functions/runtime/function.ts";
import { functions } from "../../functions/table.ts";
import { advisoryFilesOf } from "../../schemas/config/advisories-config.ts";
import { providerOf } from "../../schemas/config/bucket-providers.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { Alarms } from "./alarms.ts";
import { Buckets } from "./buckets.ts";
import { Dispatcher } from "./dispatcher.ts";
import { HallpassFunction } from "./function.ts";
import { networkOf } from "./network.ts";
import { deploymentOf, pack, reachableAdvisories } from "./packing.ts";

export interface HallpassPipelineProps {
  /** From `readPipelineConfig`. */
  config: PipelineConfig;
  /** For the functions and the dispatcher, if NATS is not on the internet. */
  vpc?: IVpc;
  /** Without it, the VPC's private subnets. */
  subnets?: SubnetSelection;
}

/** A listing of a large bucket, or a registry, takes longer than a notification does. */
const timeoutSeconds: Record<Trigger<unknown>["type"], number> = { bucket: 60, subject: 300, schedule: 600 };

/** The pipeline on AWS: a Lambda for each function in the table, and all that triggers and watches them. */
export class HallpassPipeline extends Construct {
  /** By the names of the sources that are in S3. */
  readonly buckets: ReadonlyMap<string, IBucket>;
  readonly archive: IBucket;
  /** Point an existing bucket's notifications here. */
  readonly notifications: IQueue;
  readonly functions: ReadonlyMap<string, IFunction>;
  readonly alarms: ITopic;
  /** Where Pub/Sub pushes to, if the configuration has `gcsPush`. */
  readonly pushUrl: string | undefined;

  constructor(scope: Construct, id: string, { config, vpc, subnets }: HallpassPipelineProps) {
    super(scope, id);
    const warn = (id: string, message: string) => Annotations.of(this).addWarningV2(`hallpass:${id}`, message);
    if (/\/\/(localhost|127\.)/.test(config.nats.url)) {
      warn("nats", "nats.url is this machine, which AWS cannot reach. Give your NATS servers' address.");
    }
    for (const { name } of config.sources.filter((it) => it.endpoint && providerOf(it)?.login === "aws")) {
      warn("endpoint", `The source ${name} has an endpoint, which must accept a function's AWS role.`);
    }
    if (advisoryFilesOf(config.advisories) && !advisoryFilesOf(reachableAdvisories(config))) {
      warn(
        "advisories",
        "A function cannot read the advisories where they are, so they will raise no finding. Put them in a bucket, with no profile.",
      );
    }
    const packed = pack(config);
    const network = networkOf(this, vpc, subnets);
    const buckets = new Buckets(this, "Buckets", config, Duration.seconds(6 * timeoutSeconds.bucket));
    const create = (name: string, uses: readonly Use[], seconds: number, deployment: Deployment) =>
      new HallpassFunction(this, {
        name,
        uses,
        deployment,
        network,
        sources: buckets.sources,
        archive: buckets.archivePlace,
        timeout: Duration.seconds(seconds),
      }).lambda;

    const lambdas = new Map<string, IFunction>();
    for (const { name, uses, on } of functions) {
      const lambda = create(name, uses, timeoutSeconds[on.type], deploymentOf(packed, uses, name));
      if (on.type === "bucket")
        lambda.addEventSource(new SqsEventSource(buckets.queue, { reportBatchItemFailures: true, maxConcurrency: 4 }));
      if (on.type === "schedule") this.#schedule(name, lambda, config.reconcileEvery);
      lambdas.set(name, lambda);
    }
    const dispatcher = new Dispatcher(this, deploymentOf(packed, []), [...lambdas.values()], network);

    if (config.gcsPush) {
      const push = create("gcs-push", [], 30, deploymentOf(packed, []));
      // Pub/Sub cannot sign a request as AWS would have it. The function checks Google's token itself.
      this.pushUrl = push.addFunctionUrl({ authType: FunctionUrlAuthType.NONE }).url;
      lambdas.set("gcs-push", push);
    }

    this.alarms = new Alarms(this, config.aws, { functions: lambdas, buckets, dispatcherLogs: dispatcher.logs }).topic;
    this.buckets = new Map(buckets.sources.map(({ name, bucket }) => [name, bucket]));
    this.archive = buckets.archive;
    this.notifications = buckets.queue;
    this.functions = lambdas;
  }

  /** EventBridge counts in whole minutes. */
  #schedule(name: string, lambda: IFunction, everyMs: number): void {
    const schedule = Schedule.rate(Duration.minutes(Math.ceil(everyMs / 60_000)));
    new Rule(this, `Schedule-${name}`, { schedule, targets: [new LambdaFunction(lambda)] });
  }
}
