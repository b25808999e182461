import { ArnFormat, RemovalPolicy, Stack, Validations } from "aws-cdk-lib";
import { type IGrantable, PolicyStatement, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { LogGroup, RetentionDays } from "aws-cdk-lib/aws-logs";
import type { Construct } from "constructs";
import type { Deployment } from "../../functions/hosts/aws/deployment.ts";
import { valueAt } from "../../rules/documents/values.ts";
import { awsNames, type SecretGroup } from "../../schemas/config/aws.ts";

export function allow({ grantPrincipal }: IGrantable, actions: string[], resources: string[]): void {
  grantPrincipal.addToPrincipalPolicy(new PolicyStatement({ actions, resources }));
}

export function allowSecrets(grantee: IGrantable & Construct, { config, secrets }: Deployment): void {
  // Secrets Manager ends each name with six characters of its own.
  const arnOf = (group: SecretGroup) =>
    Stack.of(grantee).formatArn({
      service: "secretsmanager",
      resource: "secret",
      resourceName: `${awsNames.secret(config.aws.name, group)}-??????`,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    });
  allow(grantee, ["secretsmanager:GetSecretValue"], secrets.map(arnOf));
}

/** It outlives a rollback, since it says what went wrong. */
export function logGroupIn(scope: Construct): LogGroup {
  return new LogGroup(scope, "Logs", { retention: RetentionDays.THREE_MONTHS, removalPolicy: RemovalPolicy.RETAIN });
}

/** Accepts findings of cdk-nag's AwsSolutions rules, for a construct and all below it. */
export function accept(scope: Construct, reasons: Record<string, string>): void {
  for (const [rule, reason] of Object.entries(reasons))
    Validations.of(scope).acknowledge({ id: `AwsSolutions-${rule}`, reason });
}

/** A wildcard's finding is named after the resource, as the template writes it. */
export function wildcardFinding(scope: Construct, arn: string): string {
  const flatten = (value: unknown): string => {
    if (typeof value === "string") return value;
    const [join, attribute] = [valueAt(value, ["Fn::Join", 1]), valueAt(value, ["Fn::GetAtt"])];
    if (Array.isArray(join)) return join.map(flatten).join("");
    return `<${Array.isArray(attribute) ? attribute.join(".") : valueAt(value, ["Ref"])}>`;
  };
  return `IAM5[Resource::${flatten(Stack.of(scope).resolve(arn))}]`;
}

/** Lets an AWS service act on a resource, on behalf of this account only. */
export function serviceMay(scope: Construct, service: string, action: string, resource: string): PolicyStatement {
  return new PolicyStatement({
    principals: [new ServicePrincipal(service)],
    actions: [action],
    resources: [resource],
    conditions: { StringEquals: { "aws:SourceAccount": Stack.of(scope).account } },
  });
}
