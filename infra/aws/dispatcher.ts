import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Platform } from "aws-cdk-lib/aws-ecr-assets";
import {
  Cluster,
  ContainerImage,
  ContainerInsights,
  FargateService,
  FargateTaskDefinition,
  LogDrivers,
} from "aws-cdk-lib/aws-ecs";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import type { LogGroup } from "aws-cdk-lib/aws-logs";
import { Construct } from "constructs";
import type { Deployment } from "../../functions/hosts/aws/deployment.ts";
import { accept, allow, allowSecrets, logGroupIn } from "./access.ts";
import { withBundle } from "./bundles.ts";
import type { Network } from "./network.ts";

/** The one process that always runs. It holds NATS's credential, and neither a key nor the right to read a bucket. */
export class Dispatcher extends Construct {
  readonly logs: LogGroup;

  constructor(scope: Construct, deployment: Deployment, functions: IFunction[], network: Network) {
    super(scope, "Dispatcher");
    this.logs = logGroupIn(this);
    const task = new FargateTaskDefinition(this, "Task", { cpu: 256, memoryLimitMiB: 512 });
    withBundle("dispatcher", deployment, (folder) => {
      writeFileSync(join(folder, "Dockerfile"), dockerfile(deployment.config.aws.baseImage));
      task.addContainer("dispatcher", {
        image: ContainerImage.fromAsset(folder, { platform: Platform.LINUX_AMD64 }),
        logging: LogDrivers.awsLogs({ logGroup: this.logs, streamPrefix: "dispatcher" }),
      });
    });
    allowSecrets(task.taskRole, deployment);
    allow(
      task.taskRole,
      ["lambda:InvokeFunction"],
      functions.map(({ functionArn }) => functionArn),
    );
    accept(task.obtainExecutionRole(), { "IAM5[Resource::*]": "ecr:GetAuthorizationToken takes no resource." });

    new FargateService(this, "Service", {
      cluster: new Cluster(this, "Cluster", { vpc: network.vpc, containerInsightsV2: ContainerInsights.ENABLED }),
      taskDefinition: task,
      vpcSubnets: network.subnets,
      securityGroups: [network.securityGroup],
      assignPublicIp: network.isPublic,
      minHealthyPercent: 100,
      circuitBreaker: { rollback: true },
    });
  }
}

/** It runs nothing, so it builds for any processor on any other. */
function dockerfile(base: string): string {
  return `FROM ${base}\nCOPY . /hallpass\nUSER 65532\nCMD ["node", "/hallpass/index.mjs"]\n`;
}
