import { runToEnd } from "../../infra/processes/run.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { hallpass, outputOf } from "./command.ts";

export const chart = "infra/chart";

/** Helm, with its own files in `home`, and no cluster but the one given. */
export function helmFor(home: string, kubeconfig = `${home}/no-cluster`) {
  const env = { ...process.env, KUBECONFIG: kubeconfig };
  for (const name of ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"]) env[name] = home;
  return (...args: string[]) => runToEnd(installedProgram("helm"), args, { env });
}

/** Runs `init` and `cluster add prod` in `dir`, and returns Helm's options for each component's files. */
export async function initFleet(dir: string, natsUrl: string) {
  await outputOf(hallpass(["init", "--dir", dir, "--nats-url", natsUrl]));
  await outputOf(hallpass(["cluster", "add", "prod", "--always-install", "cni/*"], { cwd: dir }));
  const setFiles = (section: string, folder: string, files: Record<string, string>) =>
    Object.entries(files).map(([name, file]) => `--set-file=${section}.${name}=${dir}/${folder}/${file}`);
  return {
    agentConfig: setFiles("agent", "clusters/prod", { config: "agent.yaml" }),
    agentFiles: setFiles("agent.files", "clusters/prod", {
      rootKey: "root.pub",
      reportKey: "report.key",
      natsSeed: "nats.nk",
      natsCa: "nats-ca.crt",
    }),
    worker: [
      "--set=worker.enabled=true",
      ...setFiles("worker", ".", { config: "hallpass.yaml" }),
      ...setFiles("worker.files", "keys", { rootKey: "root.pub", keyList: "list.json", signingKey: "pipeline.key" }),
      ...setFiles("worker.files", "nats", { natsSeed: "pipeline.nk", natsCa: "ca.crt" }),
    ],
    nats: [
      "--set=nats.enabled=true",
      ...setFiles("nats.files", "nats", { accounts: "accounts.conf", certificate: "server.crt", key: "server.key" }),
    ],
  };
}
