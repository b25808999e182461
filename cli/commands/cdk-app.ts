import { existsSync } from "node:fs";
import { readTrust } from "../../functions/hosts/setup.ts";
import { layout } from "../../infra/operator/layout.ts";
import { codeOf, HallpassError } from "../../schemas/errors.ts";
import { readPipelineConfig } from "../config/read.ts";
import { shownPath } from "../files/read.ts";

/** What `cdk.json` runs. `cdk -c config=FILE` names another configuration. */
export async function cdkApp(): Promise<void> {
  const [{ App }, { createStack }] = await Promise.all([
    import("aws-cdk-lib"),
    import("../../infra/aws/stack.ts"),
  ]).catch((cause: unknown) => {
    if (codeOf(cause) !== "MODULE_NOT_FOUND") throw cause;
    throw new HallpassError(
      "unavailable",
      "Deploying needs the CDK beside Hallpass: npm install aws-cdk aws-cdk-lib constructs",
      { cause },
    );
  });
  const app = new App();
  const file = String(app.node.tryGetContext("config") ?? layout.config);
  if (!existsSync(file))
    throw new HallpassError(
      "usage",
      `There is no ${shownPath(file)}. Run hallpass init, or name one with -c config=FILE.`,
    );
  const config = await readPipelineConfig(file);
  await readTrust({ ...config, dockerConfig: undefined });
  createStack(app, config);
  app.synth();
}
