import { readFileSync } from "node:fs";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { createAuthority, selfSigned } from "../../clients/tls/certificates.ts";
import { algorithm, newKeys, pemOfKey } from "../../clients/tls/keys.ts";
import { startControlPlane } from "../../infra/local/kubernetes/control-plane.ts";
import { installMachineApi } from "../../infra/local/kubernetes/machines.ts";
import { isReady } from "../../infra/local/services/cluster-agent.ts";
import { ensureKeys } from "../../infra/local/services/pipeline.ts";
import { keyFiles } from "../../infra/operator/layout.ts";
import { freePort, loopback } from "../../infra/processes/ports.ts";
import { commandFile } from "../../infra/programs/package-root.ts";
import {
  certificateUsages,
  clientSigner,
  machineGroup,
  machineObjects,
  machineUserPrefix,
  maxLifetimeSeconds,
} from "../../schemas/kubernetes/machines.ts";
import { unitMs } from "../../schemas/time.ts";
import { addNamespaceTo, kubectlFor } from "./cluster.ts";
import { hallpass, outputOf } from "./command.ts";
import { documentsIn, yaml } from "./objects.ts";
import "reflect-metadata";
import { createPrivateKey, randomBytes, webcrypto } from "node:crypto";
import * as x509 from "@peculiar/x509";

/** A real control plane that signs certificates and asks the real authorizer, which has only the rights in its own files. */
export async function startAuthorizedCluster(workspace) {
  const { folder, processes } = workspace;
  ensureKeys(folder);
  const [serving, authority, port, metricsPort] = [
    await selfSigned("authorizer", [loopback]),
    await createAuthority("clients", unitMs.d * 60),
    await freePort(),
    await freePort(),
  ];
  const config = folder.write(
    "agent.yaml",
    yaml({
      version: 1,
      cluster: "local",
      rootKey: keyFiles.root,
      kubernetes: { kubeconfig: "kubeconfig", as: "system:serviceaccount:hallpass:hallpass-cluster-agent" },
      intervals: { machineGrace: "200ms" },
      metrics: { host: loopback, port: metricsPort },
      authorizer: {
        host: loopback,
        port,
        url: `https://${loopback}:${port}`,
        certificate: folder.write("serving.crt", serving.certificate),
        key: folder.write("serving.key", serving.key),
        machines: { api: "gardener", namespace: "hallpass" },
      },
    }),
  );
  await outputOf(hallpass(["agent", "authorizer-files", folder.path("files"), "--config", config]));
  const kubeconfig = await startControlPlane(workspace, [], undefined, {
    authorization: folder.path("files/authorization.yaml"),
    authority: {
      certificate: folder.write("ca.crt", authority.certificate),
      key: folder.write("ca.key", authority.key),
    },
  });

  const api = new KubeApi({ kubeconfig });
  workspace.defer(() => api.close());
  await addNamespaceTo(api, "hallpass");
  await installMachineApi(api);
  await outputOf(kubectlFor(kubeconfig)(["apply", "-f", folder.path("files/objects.yaml")]));
  processes.start("clusterAgent", {
    command: process.execPath,
    args: [commandFile, "agent", "cluster", "--config", config],
  });
  await processes.waitUntil("clusterAgent", () => isReady(metricsPort));

  /** A client with another credential, as a kubeconfig's `user` has it. */
  function clientFor(user: object) {
    const [settings] = documentsIn(readFileSync(kubeconfig));
    settings.users[0].user = user;
    const client = new KubeApi({ kubeconfig: folder.write(`users/${randomBytes(8).toString("hex")}`, yaml(settings)) });
    workspace.defer(() => client.close());
    return client;
  }
  return { api, clientFor };
}

/** A new key, and a request that is as it should be but for the changes. */
export async function signingRequestFor(machine: string, { subject = undefined, extensions = [], ...spec } = {}) {
  const keys = await newKeys();
  const name = subject ?? subjectOfMachine(machine);
  const request = await x509.Pkcs10CertificateRequestGenerator.create({
    name,
    keys,
    signingAlgorithm: algorithm,
    extensions,
  });
  return {
    key: pemOfKey(keys),
    object: {
      metadata: { name: machineObjects.request(machine, randomBytes(8).toString("hex")) },
      spec: {
        request: btoa(request.toString("pem")),
        signerName: clientSigner,
        usages: certificateUsages,
        expirationSeconds: maxLifetimeSeconds,
        ...spec,
      },
    },
  };
}

/** A client's certificate from a local stack's authority, for any subject and any times. */
export async function certificateFor({ stack: { workspace } }, subject: object[], fromMs = -unitMs.h, toMs = unitMs.h) {
  const [keys, read] = [await newKeys(), (name) => readFileSync(workspace.folder.path(name), "utf8")];
  const authorityKey = createPrivateKey(read("keys/clients.key")).export({ type: "pkcs8", format: "der" });
  const certificate = await x509.X509CertificateGenerator.create({
    subject,
    issuer: new x509.X509Certificate(read("tls/clients.crt")).subjectName,
    notBefore: new Date(Date.now() + fromMs),
    notAfter: new Date(Date.now() + toMs),
    signingAlgorithm: algorithm,
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey("pkcs8", authorityKey, algorithm, false, ["sign"]),
    extensions: [new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth])],
  });
  return { cert: `${certificate.toString("pem")}\n`, key: pemOfKey(keys) };
}

export const subjectOfMachine = (machine: string) => [{ O: [machineGroup] }, { CN: [machineUserPrefix + machine] }];

/** A node agent's `certificate` section for a local stack, less what it enrols with. */
export function certificateSettings({ api, stack: { workspace } }, machine: string) {
  const apiServer = { url: api.server, ca: workspace.folder.path("tls/control-plane.crt") };
  return { machine, apiServer, file: workspace.folder.path(`${machine}.pem`), every: "1s" };
}
