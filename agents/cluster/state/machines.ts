import { KubeApi } from "../../../clients/kubernetes/api.ts";
import { Reflector, type WatchPorts } from "../../../clients/kubernetes/reflector.ts";
import { machineResources } from "../../../clients/kubernetes/resources.ts";
import { type FindMachine, readMachine } from "../../../rules/machines/machine.ts";
import type { MachineSettings } from "../../../schemas/config/agent-config.ts";
import type { Machine } from "../../../schemas/kubernetes/machines.ts";
import { objectName } from "../../../schemas/names.ts";

/** The cluster's Machines, which may be in another cluster. */
export class Machines extends Reflector<Machine | undefined> {
  /** Asks the API server, for a ruling that is final. */
  readonly fetch: (name: string) => Promise<Machine | undefined>;

  constructor(settings: MachineSettings, ports: WatchPorts) {
    const elsewhere = settings.kubernetes && new KubeApi(settings.kubernetes);
    const api = elsewhere ?? ports.api;
    const resource = { ...machineResources[settings.api], namespace: settings.namespace };
    super({ ...ports, api }, { resource }, (object) => readMachine(object, settings));
    ports.signal.addEventListener("abort", () => elsewhere?.close());
    this.fetch = async (name) =>
      objectName.safeParse(name).success ? readMachine(await api.get(resource, name), settings) : undefined;
  }

  /** A copy that has lost its watch may be missing a deletion, so it has none. */
  readonly find: FindMachine = (name) => (this.isWatching ? this.get(name) : undefined);
}
