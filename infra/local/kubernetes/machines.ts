import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { authorizationConfiguration, authorizerConnection } from "../../../agents/cluster/install/authorizer.ts";
import { replaceFile } from "../../../clients/files/write-file.ts";
import type { KubeApi } from "../../../clients/kubernetes/api.ts";
import { machineResources, resources } from "../../../clients/kubernetes/resources.ts";
import { createAuthority, selfSigned } from "../../../clients/tls/certificates.ts";
import { writeDocuments } from "../../../rules/documents/write.ts";
import { type AuthorizerSettings, machineSettings } from "../../../schemas/config/agent-config.ts";
import { unitMs } from "../../../schemas/time.ts";
import { freePort, loopback } from "../../processes/ports.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { MachineIdentities } from "./control-plane.ts";

// What a cluster that Gardener manages would have, and what its operator would set up.

export const localMachines = { api: "gardener", namespace: "hallpass" } as const;
export const machinesResource = { ...machineResources.gardener, namespace: localMachines.namespace };

export interface MachinePlan extends MachineIdentities {
  authorizer: AuthorizerSettings;
  /** The gateway's copy of the authority's certificate. */
  clientCa: string;
}

/** Writes what the API server and the authorizer must both have before either starts. */
export async function planMachines({ folder }: Workspace): Promise<MachinePlan> {
  const [serving, port] = [await selfSigned("hallpass-authorizer", [loopback]), await freePort()];
  const url = `https://${loopback}:${port}`;
  const authority = { certificate: folder.path("tls/clients.crt"), key: folder.path("keys/clients.key") };
  if (!existsSync(authority.certificate)) {
    const { certificate, key } = await createAuthority("hallpass-local-clients", 3650 * unitMs.d);
    replaceFile(authority.key, key);
    replaceFile(authority.certificate, certificate);
  }
  const connection = folder.write(
    "tls/authorizer.yaml",
    writeDocuments([authorizerConnection(url, serving.certificate)]),
  );
  return {
    authority,
    clientCa: folder.write("tls/gateway-clients.crt", readFileSync(authority.certificate)),
    authorization: folder.write("tls/authorization.yaml", writeDocuments([authorizationConfiguration(connection)])),
    authorizer: {
      host: loopback,
      port,
      url,
      certificate: folder.write("tls/authorizer.crt", serving.certificate),
      key: folder.write("tls/authorizer.key", serving.key),
      machines: machineSettings.parse(localMachines),
    },
  };
}

/** Adds a minimal Machine CRD, and lets bootstrap tokens ask for certificates. */
export async function installMachineApi(api: KubeApi): Promise<void> {
  const [group, version] = machinesResource.apiVersion.split("/");
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  await api.apply(resources.crds, {
    metadata: { name: `machines.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Machine", plural: "machines" },
      versions: [{ name: version, served: true, storage: true, schema }],
    },
  });
  await api.apply(resources.clusterRoleBindings, {
    metadata: { name: "hallpass-local-bootstrappers" },
    roleRef: { kind: "ClusterRole", name: "system:node-bootstrapper" },
    subjects: [{ kind: "Group", name: "system:bootstrappers" }],
  });
}

export async function addMachine(api: KubeApi, name: string, node: string, pool: string): Promise<void> {
  await api.apply(machinesResource, { metadata: { name, labels: { node, "hallpass.io/pool": pool } } });
}

/** Returns the token, which replaces the last. */
export async function addBootstrapToken(api: KubeApi): Promise<string> {
  const [id, secret] = ["locals", randomBytes(8).toString("hex")];
  await api.apply(
    { ...resources.secrets, namespace: "kube-system" },
    {
      metadata: { name: `bootstrap-token-${id}` },
      type: "bootstrap.kubernetes.io/token",
      stringData: { "token-id": id, "token-secret": secret, "usage-bootstrap-authentication": "true" },
    },
  );
  return `${id}.${secret}`;
}
