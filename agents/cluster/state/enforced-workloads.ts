import { EventEmitter } from "node:events";
import { jsonOrNothing } from "../../../clients/json.ts";
import { hasStatus } from "../../../clients/kubernetes/api.ts";
import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { type LiveObject, type Resource, resources } from "../../../clients/kubernetes/resources.ts";
import { textAt } from "../../../rules/documents/values.ts";
import { enforcedWorkloads } from "../../../schemas/cluster-state.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { managedByLabel } from "../../../schemas/markers.ts";
import type { AgentContext } from "../context.ts";

export const enforcedSecret = "hallpass-enforced-workloads";

const timeoutMs = 2000;
const none: readonly string[] = [];

type Context = Pick<AgentContext, "api" | "config" | "log" | "signal">;
type Change = (list: readonly string[]) => readonly string[];

/** The privileged controllers that people have sent to `kube-system`. All replicas share them through a Secret. */
export class EnforcedWorkloads extends EventEmitter<{ change: [] }> {
  readonly #context: Context;
  readonly #resource: Resource;
  readonly #secret: Reflector<readonly string[] | undefined>;

  constructor(context: Context) {
    super();
    const { api, config, log } = context;
    this.#context = context;
    this.#resource = { ...resources.secrets, namespace: config.namespace };
    this.#secret = new Reflector({
      api,
      log,
      resource: this.#resource,
      fieldSelector: `metadata.name=${enforcedSecret}`,
      read: (secret) => {
        const list = listIn(secret);
        if (!list) log.error({ secret: enforcedSecret }, "cannot read this Secret. Restore it, or delete it");
        return list;
      },
      onChange: () => this.emit("change"),
    });
  }

  run(): Promise<void> {
    return this.#secret.run(this.#context.signal);
  }

  get isLoaded(): boolean {
    return this.#secret.version !== undefined;
  }

  /** Nothing, until it is loaded or if it cannot be read. */
  get current(): readonly string[] | undefined {
    const found = this.#secret.items.get(enforcedSecret);
    return found ? found.value : this.isLoaded ? none : undefined;
  }

  /** It starts from the API server's copy, since another replica may just have written. */
  async update(change: Change): Promise<void> {
    const deadline = AbortSignal.timeout(timeoutMs);
    for (;;) {
      try {
        return await this.#write(change, deadline);
      } catch (error) {
        if (!hasStatus(error, 409)) throw error;
      }
    }
  }

  async #write(change: Change, deadline: AbortSignal): Promise<void> {
    const { api } = this.#context;
    const secret = await api.get(this.#resource, enforcedSecret, deadline);
    const before = secret ? listIn(secret) : none;
    if (!before) throw new HallpassError("invalid", `the Secret ${enforcedSecret} cannot be read`);
    const workloads = change(before);
    if (workloads === before) return;
    const draft = {
      metadata: { name: enforcedSecret, labels: { [managedByLabel]: "hallpass" } },
      data: { workloads: Buffer.from(JSON.stringify({ version: 1, workloads })).toString("base64") },
    };
    await api.put(this.#resource, draft, secret?.metadata.resourceVersion, undefined, timeoutMs);
  }
}

function listIn(secret: LiveObject): string[] | undefined {
  const text = Buffer.from(textAt(secret, ["data", "workloads"]) ?? "", "base64").toString();
  return enforcedWorkloads.safeParse(jsonOrNothing(text)).data?.workloads;
}
