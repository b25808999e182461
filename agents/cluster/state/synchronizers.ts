import { Reflector, type WatchPorts } from "../../../clients/kubernetes/reflector.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { type LiveSynchronizer, liveSynchronizer } from "../../../schemas/documents/synchronizer.ts";

/** The CRD's schema is made from ours, so only an object stored under someone else's CRD could fail to parse. */
export class Synchronizers extends Reflector<LiveSynchronizer | undefined> {
  constructor(ports: WatchPorts) {
    super(ports, { resource: resources.synchronizers }, (object) => {
      const [{ data }, { name }] = [liveSynchronizer.safeParse(object), object.metadata];
      if (!data) ports.log.warn({ synchronizer: name }, "ignored a synchronizer that does not fit its CRD");
      return data;
    });
  }

  /** In the order of their names, which a listing has and a watch does not. */
  get all(): LiveSynchronizer[] {
    return [...this.items.keys()].sort().flatMap((name) => this.get(name) ?? []);
  }
}
