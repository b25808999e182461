import { pause } from "../../../clients/pause.ts";
import { specsIn } from "../../../rules/cdi/read.ts";
import { DeviceRegistry } from "../../../rules/cdi/registry.ts";
import { notGranted } from "../../../rules/cdi/requests.ts";
import { collect } from "../../../rules/collect.ts";
import { keyOfContainer } from "../../../rules/nodes/container-key.ts";
import { unique } from "../../../rules/text/order.ts";
import { abridged, printable } from "../../../rules/text/printable.ts";
import type { CdiSpec, Edits } from "../../../schemas/cdi.ts";
import { codeOf, HallpassError, messageOf } from "../../../schemas/errors.ts";
import type { Grants } from "../../../schemas/node-api.ts";
import { grantsReply, nodeRoutes } from "../../../schemas/node-api.ts";
import type { NodeAgentConfig, WrapperSettings } from "../../../schemas/node-config.ts";
import type { Newcomer } from "../../../schemas/runtime-spec.ts";
import type { Gateway } from "../gateway.ts";
import { readRootKey, VerifiedFiles } from "../verified-files.ts";
import { readSpecFolder } from "./spec-folders.ts";

/** A container that asked for nothing is not kept waiting for longer. */
const courtesyMs = 1000;

/** Works out a container's edits, from what the gateway says just then. */
export class Granter {
  readonly #config: Pick<NodeAgentConfig, "may">;
  readonly #settings: WrapperSettings;
  readonly #gateway: Pick<Gateway, "post">;
  readonly #files: VerifiedFiles<CdiSpec>;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(
    config: Pick<NodeAgentConfig, "may" | "rootKey">,
    settings: WrapperSettings,
    gateway: Pick<Gateway, "post">,
  ) {
    this.#config = config;
    this.#settings = settings;
    this.#gateway = gateway;
    this.#files = new VerifiedFiles(readRootKey(config), gateway, specsIn);
  }

  /** Throws, with a message for the pod's events, if the container must not start. */
  async editsFor(newcomer: Newcomer): Promise<Edits[]> {
    if (newcomer.asked.length === 0) {
      const grants = await Promise.race([this.#ask().catch(() => undefined), pause(courtesyMs)]);
      return grants ? this.#editsBy(grants, newcomer) : [];
    }
    // A kubelet can hear of a pod, or of a change, a moment before the gateway does.
    const { grantTimeout } = this.#settings;
    for (const deadline = performance.now() + grantTimeout; ; await pause(Math.min(grantTimeout, 500))) {
      try {
        return await this.#editsBy(await this.#ask(), newcomer);
      } catch (error) {
        if (codeOf(error) !== "unavailable" && codeOf(error) !== "ENOENT") throw error;
        if (performance.now() > deadline) throw notGranted(newcomer.asked, messageOf(error));
      }
    }
  }

  /** It names no pod, since this one may be outside the scope. */
  #ask(): Promise<Grants> {
    return this.#gateway.post(nodeRoutes.grants, {}, grantsReply);
  }

  async #editsBy(grants: Grants, { pod, name, asked }: Newcomer): Promise<Edits[]> {
    const grant = grants.pods.find(({ uid }) => uid === pod);
    const devices = grant?.containers.find(({ key }) => key === keyOfContainer(pod, name))?.devices ?? [];
    if (asked.some((it) => !devices.includes(it)))
      throw new HallpassError("unavailable", "the gateway has no such grant for this container");
    if (!grant || devices.length === 0) return [];
    if (grant.refusal) throw notGranted(devices, printable(grant.refusal, 400));

    const edits = await this.#resolve(devices, grant.files, grants);
    if (!this.#config.may.runHooks && edits.some(({ hooks }) => hooks?.length))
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
      const problems = abridged(
        [uploaded, ...local].flatMap((it) => it.problems),
        3,
      );
      throw new HallpassError("invalid", [messageOf(error), ...problems.map((it) => `Not read: ${it}`)].join(" "));
    }
  }
}
