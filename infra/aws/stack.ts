import { Annotations, CfnOutput, Stack } from "aws-cdk-lib";
import { Subnet, Vpc } from "aws-cdk-lib/aws-ec2";
import type { Construct } from "constructs";
import type { AwsConfig } from "../../schemas/config/aws.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassPipeline, type HallpassPipelineProps } from "./pipeline.ts";

/** The pipeline alone, in whichever account and region it is deployed to. It looks nothing up. */
export function createStack(app: Construct, config: PipelineConfig): Stack {
  const stack = new Stack(app, config.aws.name, { description: "Hallpass's pipeline" });
  // CDK writes a DependsOn beside each reference to a role, which cfn-lint calls redundant.
  stack.addMetadata("cfn-lint", { config: { ignore_checks: ["W3005"] } });
  const pipeline = new HallpassPipeline(stack, "Pipeline", { config, ...networkIn(stack, config.aws) });

  const outputs = {
    ...Object.fromEntries([...pipeline.buckets].map(([source, { bucketName }]) => [`Bucket-${source}`, bucketName])),
    ArchiveBucket: pipeline.archive.bucketName,
    NotificationQueue: pipeline.notifications.queueArn,
    AlarmTopic: pipeline.alarms.topicArn,
    PushUrl: pipeline.pushUrl,
  };
  for (const [name, value] of Object.entries(outputs)) if (value) new CfnOutput(stack, name, { value });
  return stack;
}

function networkIn(stack: Stack, { vpc }: AwsConfig): Omit<HallpassPipelineProps, "config"> {
  if (!vpc) return {};
  const subnets = vpc.subnets.map((id) => Subnet.fromSubnetId(stack, id, id));
  for (const subnet of subnets) Annotations.of(subnet).acknowledgeWarning("@aws-cdk/aws-ec2:noSubnetRouteTableId");
  return {
    vpc: Vpc.fromVpcAttributes(stack, "Vpc", { vpcId: vpc.id, availabilityZones: stack.availabilityZones }),
    subnets: { subnets },
  };
}
