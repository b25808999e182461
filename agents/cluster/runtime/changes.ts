import { EventEmitter } from "node:events";
import type { Source } from "../../../clients/control/controller.ts";
import type { Reflector } from "../../../clients/kubernetes/reflector.ts";

/** A cache's listings, and the changes of its objects that pass a predicate. It lasts as long as the cache. */
export function changesOf<T>(cache: Reflector<T>, predicate: (key: string) => boolean): Source {
  const changes = new EventEmitter<{ change: [] }>();
  cache.on("change", (key) => (key === undefined || predicate(key)) && changes.emit("change"));
  return Object.defineProperty(changes, "hasSynced", { get: () => cache.hasSynced });
}
