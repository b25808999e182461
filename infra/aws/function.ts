import type { Duration } from "aws-cdk-lib";
import { Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { Architecture, Code, Function as Lambda, Runtime } from "aws-cdk-lib/aws-lambda";
import { Bucket } from "aws-cdk-lib/aws-s3";
import { Construct } from "constructs";
import { splitZip } from "../../functions/advisories/bucket-place.ts";
import { archiveEvents } from "../../functions/archive/archive-events.ts";
import type { Deployment } from "../../functions/hosts/aws/deployment.ts";
import type { Use } from "../../functions/runtime/function.ts";
import { stateFolders, topFolders } from "../../rules/archive/layout.ts";
import { archiveVariable, awsNames, bucketVariable } from "../../schemas/config/aws.ts";
import { providerOf } from "../../schemas/config/bucket-providers.ts";
import { bucketNameOf, locationOf } from "../../schemas/config/source-config.ts";
import { accept, allow, allowSecrets, logGroupIn, wildcardFinding } from "./access.ts";
import type { S3Location, S3Source } from "./buckets.ts";
import { withBundle } from "./bundles.ts";
import type { Network } from "./network.ts";

interface FunctionProps {
  name: string;
  uses: readonly Use[];
  timeout: Duration;
  deployment: Deployment;
  sources: S3Source[];
  archive: S3Location | undefined;
  network: Network;
}

const networkActions = [
  "CreateNetworkInterface",
  "DescribeNetworkInterfaces",
  "DescribeSubnets",
  "DeleteNetworkInterface",
  "AssignPrivateIpAddresses",
  "UnassignPrivateIpAddresses",
];

/** One Lambda, with a role that has only what it uses. */
export class HallpassFunction extends Construct {
  readonly lambda: Lambda;

  constructor(scope: Construct, { name, uses, timeout, deployment, sources, archive, network }: FunctionProps) {
    super(scope, name);
    const role = new Role(this, "Role", { assumedBy: new ServicePrincipal("lambda.amazonaws.com") });
    const logGroup = logGroupIn(this);
    logGroup.grantWrite(role);
    allowSecrets(role, deployment);
    if (uses.includes("sources")) for (const source of sources) allowReading(role, source);
    if (archive && uses.includes("archive")) allowArchiving(role, archive, name === archiveEvents.name);
    const { advisories = {} } = deployment.config;
    if (uses.includes("advisories") && providerOf(advisories)?.scheme === "s3" && !advisories.endpoint) {
      const bucket = Bucket.fromBucketName(this, "Advisories", bucketNameOf(advisories));
      const { parent, zip = "" } = splitZip(advisories);
      allowReading(role, { bucket, prefix: locationOf(parent).prefix + zip });
    }
    if (!network.isPublic) {
      allow(
        role,
        networkActions.map((action) => `ec2:${action}`),
        ["*"],
      );
      accept(role, { "IAM5[Resource::*]": "Lambda needs these on every resource to attach a function to a VPC." });
    }

    accept(this, { L1: "The bundles are built for Node 24, and tested on it." });

    const places = [
      ...sources.map((it) => [bucketVariable(it.name), it] as const),
      [archiveVariable, archive] as const,
    ];
    const named = places.flatMap(([variable, place]) =>
      place?.isNamedByStack ? [[variable, place.bucket.bucketName]] : [],
    );
    this.lambda = withBundle(
      "lambda",
      deployment,
      (folder) =>
        new Lambda(this, "Function", {
          functionName: awsNames.lambda(deployment.config.aws.name, name),
          runtime: Runtime.NODEJS_24_X,
          architecture: Architecture.ARM_64,
          code: Code.fromAsset(folder),
          handler: "index.handler",
          memorySize: 1024,
          timeout,
          role,
          logGroup,
          environment: Object.fromEntries(named),
          ...(!network.isPublic && {
            vpc: network.vpc,
            vpcSubnets: network.subnets,
            securityGroups: [network.securityGroup],
          }),
        }),
    );
  }
}

/** Without the right to list, S3 answers 403 for a deleted file, which counts as an outage. */
function allowReading(role: Role, { bucket, prefix }: Pick<S3Location, "bucket" | "prefix">): void {
  const objects = bucket.arnForObjects(`${prefix}*`);
  allow(role, ["s3:GetObject"], [objects]);
  allow(role, ["s3:ListBucket"], [bucket.bucketArn]);
  accept(role, { [wildcardFinding(role, objects)]: "Any file there may be one that it must read." });
}

/** No function may delete, and only one may touch the audit trail. */
function allowArchiving(role: Role, { bucket, prefix }: S3Location, keepsTheAuditTrail: boolean): void {
  const folders = keepsTheAuditTrail ? Object.keys(topFolders).map((topFolder) => `${topFolder}/`) : stateFolders;
  const objects = folders.map((folder) => bucket.arnForObjects(`${prefix}${folder}*`));
  allow(role, ["s3:GetObject", "s3:PutObject"], objects);
  allow(role, ["s3:ListBucket"], [bucket.bucketArn]);
  accept(
    role,
    Object.fromEntries(objects.map((arn) => [wildcardFinding(role, arn), "Each object has a name of its own."])),
  );
}
