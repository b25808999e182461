import type { KubeApi } from "../../../clients/kubernetes/api.ts";
import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { machineResources } from "../../../clients/kubernetes/resources.ts";
import type { Log } from "../../../clients/logs/log.ts";
import type { FindMachine } from "../../../rules/machines/machine.ts";
import { readMachine } from "../../../rules/machines/machine.ts";
import type { AuthorizerSettings } from "../../../schemas/agent-config.ts";
import type { Machine } from "../../../schemas/machines.ts";
import { objectName } from "../../../schemas/names.ts";

/** The cluster's Machines, in memory. */
export class Machines {
  readonly copy: Reflector<Machine | undefined>;
  /** Asks the API server, for a ruling that is final. */
  readonly fetch: (name: string) => Promise<Machine | undefined>;

  constructor(settings: AuthorizerSettings["machines"], api: KubeApi, log: Log) {
    const resource = { ...machineResources[settings.api], namespace: settings.namespace };
    this.fetch = async (name) =>
      objectName.safeParse(name).success ? readMachine(await api.get(resource, name), settings) : undefined;
    this.copy = new Reflector({
      api,
      log,
      resource,
      read: (object) => readMachine(object, settings),
      onChange: () => undefined,
    });
  }

  /** A copy that has lost its watch may be missing a deletion, so it has none. */
  readonly find: FindMachine = (name) => (this.copy.isFollowing ? this.copy.items.get(name)?.value : undefined);
}
