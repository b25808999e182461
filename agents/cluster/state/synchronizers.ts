import { type Reflected, Reflector } from "../../../clients/kubernetes/reflector.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { type LiveSynchronizer, liveSynchronizer } from "../../../schemas/synchronizer.ts";
import type { AgentContext } from "../context.ts";

/** The CRD's schema is made from ours, so only an object stored under someone else's CRD could fail to parse. */
export function reflectSynchronizers(
  { api, log }: AgentContext,
  onChange: () => void,
): Reflector<LiveSynchronizer | undefined> {
  return new Reflector({
    api,
    log,
    resource: resources.synchronizers,
    read(object) {
      const { data } = liveSynchronizer.safeParse(object);
      if (!data) log.warn({ synchronizer: object.metadata.name }, "ignored a synchronizer that does not fit its CRD");
      return data;
    },
    onChange,
  });
}

/** In the order of their names, which a listing has and a watch does not. */
export function synchronizersIn(
  items: ReadonlyMap<string, Reflected<LiveSynchronizer | undefined>>,
): LiveSynchronizer[] {
  return [...items.keys()].sort().flatMap((name) => items.get(name)?.value ?? []);
}
