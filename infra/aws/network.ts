import {
  type ISecurityGroup,
  type IVpc,
  SecurityGroup,
  type SubnetSelection,
  SubnetType,
  Vpc,
} from "aws-cdk-lib/aws-ec2";
import type { Construct } from "constructs";
import { accept } from "./access.ts";

export interface Network {
  vpc: IVpc;
  subnets: SubnetSelection;
  /** It lets nothing in. */
  securityGroup: ISecurityGroup;
  /** The stack made it, for the dispatcher alone, and it has no NAT gateway to pay for. */
  isPublic: boolean;
}

export function networkOf(scope: Construct, given: IVpc | undefined, subnets: SubnetSelection | undefined): Network {
  const vpc = given ?? ownVpc(scope);
  return {
    vpc,
    subnets: subnets ?? { subnetType: given ? SubnetType.PRIVATE_WITH_EGRESS : SubnetType.PUBLIC },
    securityGroup: new SecurityGroup(scope, "SecurityGroup", { vpc, description: "Hallpass only dials out" }),
    isPublic: !given,
  };
}

function ownVpc(scope: Construct): Vpc {
  const subnetConfiguration = [{ name: "dispatcher", subnetType: SubnetType.PUBLIC, mapPublicIpOnLaunch: false }];
  const vpc = new Vpc(scope, "Vpc", {
    maxAzs: 2,
    natGateways: 0,
    subnetConfiguration,
    restrictDefaultSecurityGroup: false,
  });
  accept(vpc, { VPC7: "Its one task accepts no connection, and dials only NATS and AWS's APIs." });
  return vpc;
}
