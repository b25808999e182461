import { functions } from "../../table.ts";
import { type Deployment, readDeployment } from "./deployment.ts";
import { functionHandler, type Handler, pushHandler } from "./lambda.ts";

export const handler = handlerOf(readDeployment(import.meta.dirname));

function handlerOf(deployment: Deployment): Handler {
  const fn = functions.find(({ name }) => name === deployment.function);
  if (fn) return functionHandler(fn, deployment);
  if (deployment.config.gcsPush) return pushHandler(deployment.config.gcsPush, deployment);
  throw new Error("the deployment names no function");
}
