import { listen } from "../../../clients/http-server.ts";
import { KubeApi } from "../../../clients/kubernetes/api.ts";
import { pause } from "../../../clients/pause.ts";
import type { KeyPairPem } from "../../../clients/tls/certificates.ts";
import type { AuthorizerSettings } from "../../../schemas/agent-config.ts";
import type { AgentContext } from "../context.ts";
import { MountedCertificates } from "../serving/mounted.ts";
import { runApprover } from "./approver.ts";
import { Machines } from "./machines.ts";
import { createAuthorizerServer } from "./server.ts";

const lookEveryMs = 250;

/** Confines each machine's user to its own objects, and approves its certificates, until the signal aborts. */
export async function runAuthorizer(settings: AuthorizerSettings, context: AgentContext): Promise<void> {
  const { config, log, probes, signal } = context;
  const elsewhere = settings.machines.kubernetes && new KubeApi(settings.machines.kubernetes);
  const machines = new Machines(settings.machines, elsewhere ?? context.api, log);
  const [server, certificates] = [
    createAuthorizerServer(machines.find, config.namespace),
    new MountedCertificates(settings, context),
  ];
  let served: KeyPairPem | undefined;
  probes.readyOnlyIf(() => served !== undefined && machines.copy.isFollowing);

  async function keepCurrent(): Promise<void> {
    for (; !signal.aborted; await pause(lookEveryMs, signal)) {
      const pair = certificates.current();
      if (pair && pair.certificate !== served?.certificate)
        server.setSecureContext({ cert: pair.certificate, key: pair.key });
      served = pair ?? served;
    }
  }

  await listen(server, settings, "authorizer");
  log.info({ port: settings.port }, "the authorizer has started");
  try {
    await Promise.all([machines.copy.run(signal), certificates.run(), keepCurrent(), runApprover(machines, context)]);
  } finally {
    server.close().closeAllConnections();
    elsewhere?.close();
  }
}
