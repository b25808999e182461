import { generateKeyPairSync } from "node:crypto";
import { KubeApi } from "../../../clients/kubernetes/api.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { selfSigned } from "../../../clients/tls/certificates.ts";
import { writeDocuments } from "../../../rules/documents/write.ts";
import { createPassword } from "../../keys/generate.ts";
import { freePort, loopback } from "../../processes/ports.ts";
import type { Launch } from "../../processes/processes.ts";
import { findProgram } from "../../programs/programs.ts";
import type { Workspace } from "../workspace/workspace.ts";

/** What it takes for real nodes to join. */
interface NodeAccess {
  /** Where they reach the API server. Loopback must lead to the same port. */
  address: string;
  port: number;
  /** Each node's token, by its name. */
  tokens: Record<string, string>;
}

/** The files that it takes for machines to have certificates. */
export interface MachineIdentities {
  authorization: string;
  authority: { certificate: string; key: string };
}

type Flags = Record<string, string | number | boolean>;

/** Enough for namespaces to get their service accounts, `edit` its rules, and deletions to finish. There are no nodes to run pods. */
const housekeeping = ["serviceaccount", "namespace", "garbagecollector", "clusterrole-aggregation"];

/** Installs what is missing, so that a control plane is started only if all of it can be. */
export async function findControlPlane(workspace: Workspace): Promise<void> {
  for (const name of ["kube-apiserver", "kube-controller-manager", "etcd"] as const) await findProgram(name, workspace);
}

/** Starts a real API server and its controllers on loopback, and returns the path of an administrator's kubeconfig. */
export async function startControlPlane(
  workspace: Workspace,
  controllers: string[] = [],
  nodes?: NodeAccess,
  identities?: MachineIdentities,
): Promise<string> {
  const { kubeconfig } = await startApiServer(workspace, nodes, identities);
  await startControllers(workspace, kubeconfig, controllers, identities);
  return kubeconfig;
}

export async function startApiServer(
  workspace: Workspace,
  nodes?: NodeAccess,
  identities?: MachineIdentities,
): Promise<{ kubeconfig: string; etcdUrl: string }> {
  const { folder, processes, progress } = workspace;
  progress("Starting etcd and the Kubernetes API server…");

  const pair = await selfSigned("hallpass-local", nodes ? [loopback, nodes.address] : [loopback]);
  const tls = {
    cert: folder.write("tls/control-plane.crt", pair.certificate),
    key: folder.write("tls/control-plane.key", pair.key),
  };
  const token = folder.keep("keys/admin.token", createPassword);
  const port = nodes?.port ?? (await freePort());
  const users = Object.entries(nodes?.tokens ?? {}).map(
    ([name, it]) => `${it},system:node:${name},${name},system:nodes\n`,
  );
  const kubeconfig = folder.write("kubeconfig", kubeconfigFor(`https://${loopback}:${port}`, pair.certificate, token));

  const etcdUrl = await startEtcd(workspace, await findProgram("etcd", workspace), tls);
  folder.keep("keys/service-accounts.key", newServiceAccountKey);
  const args = flags({
    "bind-address": loopback,
    "advertise-address": loopback,
    "secure-port": port,
    "tls-cert-file": tls.cert,
    "tls-private-key-file": tls.key,
    "etcd-servers": etcdUrl,
    "etcd-cafile": tls.cert,
    "etcd-certfile": tls.cert,
    "etcd-keyfile": tls.key,
    "token-auth-file": folder.write("keys/tokens.csv", `${token},admin,admin,system:masters\n${users.join("")}`),
    ...(identities ? flagsForMachines(identities) : { "authorization-mode": nodes ? "Node,RBAC" : "RBAC" }),
    "service-account-issuer": "https://kubernetes.default.svc",
    "service-account-key-file": folder.path("keys/service-accounts.key"),
    "service-account-signing-key-file": folder.path("keys/service-accounts.key"),
    "service-cluster-ip-range": "10.96.0.0/16",
    "endpoint-reconciler-type": "none",
    "allow-privileged": true,
    "shutdown-watch-termination-grace-period": "1s",
    ...(nodes && flagsForNodes(nodes)),
  });
  processes.start("apiServer", { command: await findProgram("kube-apiserver", workspace), args });
  await waitForApi(workspace, "apiServer", kubeconfig, (api) => api.call({ path: "/readyz" }));
  return { kubeconfig, etcdUrl };
}

export async function startControllers(
  workspace: Workspace,
  kubeconfig: string,
  controllers: string[] = [],
  identities?: MachineIdentities,
): Promise<void> {
  const args = flags({
    kubeconfig,
    controllers: [...housekeeping, ...controllers, ...(identities ? ["csrsigning"] : [])].join(","),
    ...(identities && {
      "cluster-signing-cert-file": identities.authority.certificate,
      "cluster-signing-key-file": identities.authority.key,
      "cluster-signing-duration": "720h",
    }),
    "use-service-account-credentials": true,
    "leader-elect": false,
    "secure-port": 0,
  });
  const command = await findProgram("kube-controller-manager", workspace);
  workspace.processes.start("controllerManager", { command, args });
  await waitForApi(workspace, "controllerManager", kubeconfig, (api) =>
    api.get({ ...resources.serviceAccounts, namespace: "default" }, "default"),
  );
}

async function waitForApi(
  { processes, signal }: Workspace,
  name: string,
  kubeconfig: string,
  isReady: (api: KubeApi) => Promise<unknown>,
): Promise<void> {
  const api = new KubeApi({ kubeconfig });
  try {
    await processes.waitUntil(name, () => isReady(api), signal);
  } finally {
    api.close();
  }
}

function flagsForMachines({ authorization, authority }: MachineIdentities) {
  return {
    "authorization-config": authorization,
    "client-ca-file": authority.certificate,
    "enable-bootstrap-token-auth": true,
  };
}

function flagsForNodes({ address }: NodeAccess) {
  return {
    "bind-address": "0.0.0.0",
    "advertise-address": address,
    "enable-admission-plugins": "NodeRestriction",
    "kubelet-preferred-address-types": "InternalIP",
    // With no kube-proxy, a webhook's Service must be resolved to its endpoints.
    "enable-aggregator-routing": true,
  };
}

/** etcd asks for a certificate, since anyone on the machine can reach a loopback port. */
async function startEtcd(
  { folder, processes }: Workspace,
  command: string,
  tls: { cert: string; key: string },
): Promise<string> {
  const [client, peer] = [`https://${loopback}:${await freePort()}`, `https://${loopback}:${await freePort()}`];
  const secured = (prefix: string) => ({
    [`${prefix}cert-file`]: tls.cert,
    [`${prefix}key-file`]: tls.key,
    [`${prefix}trusted-ca-file`]: tls.cert,
    [`${prefix}client-cert-auth`]: true,
  });
  const more = { "data-dir": folder.path("etcd"), ...secured(""), ...secured("peer-") };
  processes.start("etcd", etcdLaunch(command, client, peer, more));
  return client;
}

/** How to start an etcd of one member, at these two URLs. */
export function etcdLaunch(command: string, client: string, peer: string, more: Flags = {}): Launch {
  const args = flags({
    "listen-client-urls": client,
    "advertise-client-urls": client,
    "listen-peer-urls": peer,
    "initial-advertise-peer-urls": peer,
    "initial-cluster": `default=${peer}`,
    ...more,
  });
  return { command, args, env: { ETCD_UNSUPPORTED_ARCH: process.arch } };
}

function flags(values: Flags): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}

function newServiceAccountKey(): string {
  return generateKeyPairSync("ec", { namedCurve: "P-256" })
    .privateKey.export({ type: "sec1", format: "pem" })
    .toString();
}

function kubeconfigFor(server: string, certificate: string, token: string): string {
  const name = "hallpass-local";
  return writeDocuments([
    {
      apiVersion: "v1",
      kind: "Config",
      clusters: [
        { name, cluster: { server, "certificate-authority-data": Buffer.from(certificate).toString("base64") } },
      ],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      "current-context": name,
    },
  ]);
}
