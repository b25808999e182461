import { retry } from "../../../clients/control/retry.ts";
import { hasStatus } from "../../../clients/kubernetes/api.ts";
import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import type { LiveObject } from "../../../clients/kubernetes/resources.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { enforcedWorkloads } from "../../../schemas/records/cluster-state.ts";
import type { CachePorts } from "../runtime/ports.ts";
import { jsonIn, ownSecret, secretsIn } from "./secret-data.ts";

export const enforcedSecret = "hallpass-enforced-workloads";

const timeoutMs = 2000;
const none: readonly string[] = [];

/** The privileged controllers that people have sent to `kube-system`. All replicas share them through a Secret. */
export class EnforcedWorkloads extends Reflector<readonly string[] | undefined> {
  readonly #ports: CachePorts;

  constructor(ports: CachePorts) {
    const scope = { resource: secretsIn(ports.config.namespace), fieldSelector: `metadata.name=${enforcedSecret}` };
    super(ports, scope, (secret) => {
      const list = listIn(secret);
      if (!list) ports.log.error({ secret: enforcedSecret }, "cannot read this Secret. Restore it, or delete it");
      return list;
    });
    this.#ports = ports;
  }

  /** Nothing, until it is loaded or if it cannot be read. */
  get current(): readonly string[] | undefined {
    return this.hasSynced && !this.items.has(enforcedSecret) ? none : this.get(enforcedSecret);
  }

  /** It starts from the API server's copy, since another replica may just have written. */
  update(change: (list: readonly string[]) => readonly string[]): Promise<void> {
    const { api, config, clock } = this.#ports;
    const [resource, deadline] = [secretsIn(config.namespace), AbortSignal.timeout(timeoutMs)];
    async function write(): Promise<void> {
      const secret = await api.get(resource, enforcedSecret, deadline);
      const before = secret ? listIn(secret) : none;
      if (!before) throw new HallpassError("invalid", `the Secret ${enforcedSecret} cannot be read`);
      const workloads = change(before);
      if (workloads === before) return;
      const draft = ownSecret(enforcedSecret, { workloads: { version: 1, workloads } });
      await api.put(resource, draft, secret?.metadata.resourceVersion, undefined, timeoutMs);
    }
    return retry(write, { clock, signal: deadline, maxDelayMs: 0, shouldRetry: (error) => hasStatus(error, 409) });
  }
}

function listIn(secret: LiveObject): string[] | undefined {
  return jsonIn(secret, "workloads", enforcedWorkloads)?.workloads;
}
