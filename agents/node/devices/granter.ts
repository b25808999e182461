import type { Clock } from "../../../clients/control/clock.ts";
import { retry } from "../../../clients/control/retry.ts";
import { specsIn } from "../../../rules/cdi/read.ts";
import { DeviceRegistry } from "../../../rules/cdi/registry.ts";
import { collect } from "../../../rules/collections/lists.ts";
import { keyOfContainer } from "../../../rules/nodes/container-key.ts";
import { unique } from "../../../rules/text/order.ts";
import { printable, truncateList } from "../../../rules/text/printable.ts";
import { notGranted } from "../../../rules/workload/device-requests.ts";
import type { NodeAgentConfig, WrapperSettings } from "../../../schemas/config/node-config.ts";
import type { CdiSpec, Edits } from "../../../schemas/documents/cdi.ts";
import { codeOf, HallpassError, messageOf } from "../../../schemas/errors.ts";
import { type Grants, grantsReply, nodeRoutes } from "../../../schemas/messages/node-api.ts";
import type { CreateRequest } from "../../../schemas/messages/runtime-spec.ts";
import type { Gateway } from "../runtime/gateway.ts";
import { readRootKey, VerifiedFiles } from "../runtime/verified-files.ts";
import { readSpecFolder } from "./spec-folders.ts";

/** A container that asked for nothing is not kept waiting for longer. */
const noRequestTimeoutMs = 1000;

interface Settings extends Pick<NodeAgentConfig, "may" | "rootKey">, Omit<WrapperSettings, "socket"> {
  gateway: Pick<Gateway, "post">;
  clock: Clock;
}

/** Works out a container's edits, from what the gateway says just then. */
export class Granter {
  readonly #settings: Settings;
  readonly #files: VerifiedFiles<CdiSpec>;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#files = new VerifiedFiles(readRootKey(settings), settings.gateway, specsIn);
  }

  /** Throws, with a message for the pod's events, if the container must not start. */
  async editsFor(request: CreateRequest): Promise<Edits[]> {
    const { grantTimeout, clock } = this.#settings;
    if (request.asked.length === 0) {
      const grants = await Promise.race([this.#ask().catch(() => undefined), clock.sleep(noRequestTimeoutMs)]);
      return grants ? this.#editsBy(grants, request) : [];
    }
    // A kubelet can hear of a pod, or of a change, a moment before the gateway does.
    const isTransient = (error: unknown) => codeOf(error) === "unavailable" || codeOf(error) === "ENOENT";
    const deadline = clock.monotonic() + grantTimeout;
    return retry(async () => this.#editsBy(await this.#ask(), request), {
      // The container is waiting, so neither backoff nor a Retry-After may stretch the delay.
      clock: { sleep: () => clock.sleep(Math.min(grantTimeout, 500)) },
      shouldRetry: (error) => isTransient(error) && clock.monotonic() <= deadline,
    }).catch((error: unknown) => {
      throw isTransient(error) ? notGranted(request.asked, messageOf(error)) : error;
    });
  }

  /** It names no pod, since this one may be outside the scope. */
  #ask(): Promise<Grants> {
    return this.#settings.gateway.post(nodeRoutes.grants, {}, grantsReply);
  }

  async #editsBy(grants: Grants, { pod, name, asked }: CreateRequest): Promise<Edits[]> {
    const grant = grants.pods.find(({ uid }) => uid === pod);
    const devices = grant?.containers.find(({ key }) => key === keyOfContainer(pod, name))?.devices ?? [];
    if (asked.some((it) => !devices.includes(it)))
      throw new HallpassError("unavailable", "the gateway has no such grant for this container");
    if (!grant || devices.length === 0) return [];
    if (grant.refusal) throw notGranted(devices, printable(grant.refusal, 400));

    const edits = await this.#resolve(devices, grant.files, grants);
    if (!this.#settings.may.runHooks && edits.some(({ hooks }) => hooks?.length))
      throw notGranted(devices, "its spec has hooks, and the node's may.runHooks is off");
    return edits;
  }

  async #resolve(devices: string[], hashes: string[], { keys, pods }: Grants): Promise<Edits[]> {
    const fetching = this.#turn.then(async () => {
      const files = await this.#files.named(keys, unique(pods.flatMap((it) => it.files)));
      return { files: collect(hashes, (hash) => files.get(hash)), problems: this.#files.problems };
    });
    this.#turn = fetching.catch(() => undefined);
    const [uploaded, ...local] = await Promise.all([fetching, ...this.#settings.specFolders.map(readSpecFolder)]);
    const layers = [
      uploaded.files.map(({ id, items }) => ({ file: id, specs: items })),
      ...local.map(({ files }) => files),
    ];
    try {
      return new DeviceRegistry(layers).editsFor(devices);
    } catch (error) {
      const problems = truncateList(
        [uploaded, ...local].flatMap((it) => it.problems),
        3,
      );
      throw new HallpassError("invalid", [messageOf(error), ...problems.map((it) => `Not read: ${it}`)].join(" "));
    }
  }
}
