import type { Clock } from "../../../clients/control/clock.ts";
import { collect } from "../../../rules/collections/lists.ts";
import { grantFor } from "../../../rules/nodes/device-grants.ts";
import { isWithin } from "../../../rules/nodes/placed-pod.ts";
import { deviceRequestsIn } from "../../../rules/workload/device-requests.ts";
import type { Grants } from "../../../schemas/messages/node-api.ts";
import type { Pods } from "../state/pods.ts";
import type { NodeFiles } from "./files.ts";
import { HttpError } from "./http-error.ts";

/** Tells a node which of its containers may have which devices, by matching the live pods as it asks. */
export class DeviceGrants {
  readonly #files: NodeFiles;
  readonly #pods: Pods;
  readonly #clock: Clock;
  /** The keys of the pods that ask for a device, which are few. */
  readonly #asking = new Set<string>();

  constructor(files: NodeFiles, { pods, clock }: { pods: Pods; clock: Clock }) {
    this.#clock = clock;
    this.#files = files;
    this.#pods = pods;
    const review = (key?: string) => {
      for (const it of key ? [key] : [...this.#asking, ...pods.items.keys()]) this.#note(it);
    };
    pods.on("change", review);
    review();
  }

  on(node: string): Grants {
    if (!this.#pods.isWatching) throw new HttpError(503, "the gateway does not know the cluster's pods at the moment");
    const { from, catalog } = this.#files.current;
    const pods = collect([...this.#asking], (key) => {
      const { placed, privileged } = this.#pods.get(key) ?? {};
      const grant =
        placed?.node === node && privileged && grantFor(privileged, placed, from.allowlists, this.#clock.now());
      if (!grant) return undefined;
      const kinds = grant.refusal
        ? []
        : grant.containers.flatMap(({ devices }) => devices.map((name) => name.replace(/=.*/, "")));
      const files = catalog.files.filter(
        (file) => file.kinds.some((kind) => kinds.includes(kind)) && isWithin(file.bounds, placed),
      );
      return { ...grant, files: files.map(({ hash }) => hash) };
    });
    return { keys: pods.length > 0 ? catalog.keys : undefined, pods };
  }

  #note(key: string): void {
    const annotations = this.#pods.get(key)?.privileged?.workload.annotations ?? {};
    if (deviceRequestsIn(annotations).length > 0) this.#asking.add(key);
    else this.#asking.delete(key);
  }
}
