import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { noMetadataServerEnv } from "../../infra/local/services/pipeline.ts";
import type { Workspace } from "../../infra/local/workspace/workspace.ts";
import { freePort, isListening, loopback } from "../../infra/processes/ports.ts";
import { runToEnd } from "../../infra/processes/run.ts";
import { commandFile, packageRoot } from "../../infra/programs/package-root.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { messageOf } from "../../schemas/errors.ts";
import { serve } from "./http.ts";

const runtime = join(import.meta.dirname, "lambda-runtime.js");

/** Runs the real `cdk synth` on a configuration, with no credentials to find. */
export async function synthesize(workspace: Workspace, config: string) {
  const out = workspace.folder.path(`cdk-${randomUUID()}`);
  const args = [
    "synth",
    "--quiet",
    "--no-notices",
    "--no-lookups",
    "--app",
    `"${process.execPath}" "${commandFile}" cdk-app`,
    "-c",
    `config=${config}`,
    "-o",
    out,
  ];
  const env = {
    PATH: process.env.PATH,
    HOME: workspace.folder.root,
    CDK_DISABLE_CLI_TELEMETRY: "true",
    CI: "true",
    ...noMetadataServerEnv,
  };
  const { status, stdout, stderr } = await runToEnd(join(packageRoot, "node_modules/.bin/cdk"), args, {
    cwd: workspace.folder.root,
    env,
  });
  if (status !== 0) throw new Error(stdout + stderr);

  const templateFile = join(out, "hallpass.template.json");
  const template = JSON.parse(readFileSync(templateFile, "utf8"));
  const resourcesOf = (type: string) =>
    Object.entries(template.Resources).flatMap(([id, it]) =>
      it.Type === `AWS::${type}` ? { id, ...it, ...it.Properties } : [],
    );
  const statementsOf = (role: string) =>
    resourcesOf("IAM::Policy").flatMap((it) => (it.Roles[0].Ref === role ? it.PolicyDocument.Statement : []));
  const lambdas = resourcesOf("Lambda::Function").map((it) => ({
    ...it,
    folder: join(out, `asset.${it.Code.S3Key.replace(".zip", "")}`),
    statements: statementsOf(it.Role["Fn::GetAtt"][0]),
  }));
  const [image] = Object.values(JSON.parse(readFileSync(join(out, "hallpass.assets.json"), "utf8")).dockerImages);
  const dispatcher = {
    folder: join(out, image.source.directory),
    statements: statementsOf(resourcesOf("ECS::TaskDefinition")[0].TaskRoleArn["Fn::GetAtt"][0]),
  };
  return { out, templateFile, template, resourcesOf, lambdas, dispatcher };
}

/**
 * Stands in for Lambda's invoke API and for Secrets Manager. Each bundle runs in a Node 24 of its own, one invocation at a
 * time, and may read only the secrets that its role in the template names.
 */
export async function startAws(workspace) {
  const [secrets, roles, ports, turns] = [new Map(), new Map(), new Map(), new Map()];
  const refusal = (type) => [400, { __type: type, message: type }];

  function secretsManager(role, action, { SecretId, Name, SecretString }) {
    if (action !== "GetSecretValue") {
      if (action === "PutSecretValue" && !secrets.has(SecretId)) return refusal("ResourceNotFoundException");
      return secrets.set(SecretId ?? Name, SecretString) && [200, {}];
    }
    if (!JSON.stringify(roles.get(role)).includes(`:secret:${SecretId}-??????`))
      return refusal("AccessDeniedException");
    return secrets.has(SecretId)
      ? [200, { SecretString: secrets.get(SecretId) }]
      : refusal("ResourceNotFoundException");
  }

  function invoke(name: string, event) {
    const send = async () =>
      (await fetch(`http://${loopback}:${ports.get(name)}`, { method: "POST", body: JSON.stringify(event) })).json();
    turns.set(name, (turns.get(name) ?? Promise.resolve()).then(send, send));
    return turns.get(name);
  }

  const { url } = await serve(async ({ url, headers, body }) => {
    const [, role, name] = url.pathname.match(/^\/([^/]+)(?:.*\/functions\/([^/]+)\/invocations)?/);
    if (!name) return secretsManager(role, headers["x-amz-target"].split(".")[1], JSON.parse(body));
    const { result, error } = await invoke(name, JSON.parse(body)).catch((error) => ({ error: messageOf(error) }));
    return error ? [200, { errorMessage: error }, { "x-amz-function-error": "Unhandled" }] : [200, result];
  }, workspace.defer);

  /** The role is told by the endpoint, so that MinIO's own credentials can sign every request. */
  const envFor = (role: string) => ({
    AWS_REGION: "us-east-1",
    AWS_ENDPOINT_URL_SECRETS_MANAGER: `${url}/${role}`,
    AWS_ENDPOINT_URL_LAMBDA: `${url}/${role}`,
    ...noMetadataServerEnv,
  });

  function start(name: string, statements, ...args: string[]) {
    roles.set(name, statements);
    workspace.processes.start(name, {
      command: installedProgram("node-24"),
      args,
      env: { ...envFor(name), TMPDIR: workspace.folder.root },
    });
  }

  async function deploy({ lambdas, dispatcher }) {
    for (const { FunctionName, folder, statements } of lambdas) {
      ports.set(FunctionName, await freePort());
      start(FunctionName, statements, runtime, folder, String(ports.get(FunctionName)));
    }
    for (const [name, port] of ports) await workspace.processes.waitUntil(name, () => isListening(port));
    start("dispatcher", dispatcher.statements, join(dispatcher.folder, "index.mjs"));
  }

  return { secrets, envFor, deploy, invoke };
}
