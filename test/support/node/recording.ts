import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { certificatesIn } from "../../../agents/cluster/serving/own.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { gatewayObjects } from "../../../schemas/records/cluster-state.ts";
import { addresses } from "./network.ts";
import { namespace, type Rig } from "./rig.ts";

const port = "9000";

/** An agent that is given this as its gateway is recorded. */
export const recordedGatewayUrl = `https://${addresses.host}:${port}`;

/** Starts the proxy, with the certificate of a gateway that is ready beside the guest. */
export async function startRecording({ api, node, workspace: { folder } }: Rig, gatewayPort: number) {
  const secret = await api.get({ ...resources.secrets, namespace }, gatewayObjects.secret);
  const [{ certificate, key }] = certificatesIn(secret);
  folder.write("proxy/tls.crt", certificate);
  folder.write("proxy/tls.key", key);
  const script = fileURLToPath(new URL("recording-proxy.js", import.meta.url));
  const args = [script, folder.path("proxy"), addresses.host, port, `https://${addresses.host}:${gatewayPort}`];
  node.network.workspace.processes.start("proxy", { command: process.execPath, args });
}

/** Every request that node agents have sent, with its headers and body. */
export function sentByNodes({ workspace }: Rig) {
  return readFileSync(workspace.processes.logOf("proxy"), "utf8");
}
