import { systemClock } from "../../../clients/control/clock.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { allowlist, pod, yaml } from "../objects.ts";
import { randomFrom } from "../random.ts";
import type { FaultRig } from "./rig.ts";

/** One state of one file. Only a `good` one may ever admit its pod. */
export interface Version {
  file: string;
  number: number;
  kind: "good" | "malformed" | "absent image" | "deleted";
  text: string;
  pod: object;
}

const files = ["a", "b", "c", "d", "e", "f"];
const kinds = ["good", "good", "good", "good", "good", "malformed", "absent image", "deleted"] as const;

/** Uploads, overwrites and deletes files, and remembers what it has done. */
export class Uploads {
  /** By file, oldest first. The last may not have reached the bucket yet. */
  readonly versions = new Map<string, Version[]>(files.map((file) => [file, []]));
  readonly #rig: FaultRig;
  readonly #random: ReturnType<typeof randomFrom>;
  /** Each is used once, so that each has to be looked up. */
  readonly #digests: string[];
  count = 0;

  constructor(rig: FaultRig, seed: number, digests: string[]) {
    [this.#rig, this.#random, this.#digests] = [rig, randomFrom(seed), digests];
  }

  /** It returns only once the bucket has taken the change, and never abandons a request, so their order is known. */
  async changeOne(): Promise<void> {
    const version = this.#next();
    this.versions.get(version.file).push(version);
    const [{ bucket }, key] = [this.#rig, `${version.file}.yaml`];
    const attempt = () => (version.kind === "deleted" ? bucket.delete(key) : bucket.put(key, version.text));
    while (!(await attempt().catch(() => undefined))) await systemClock.sleep(200);
  }

  /** A version from the last few of some file. One that was a deletion stands for a pod that no file ever had. */
  pick(random: ReturnType<typeof randomFrom>): Version | undefined {
    const all = this.versions.get(random.oneOf(files));
    return all.at(-1 - random.below(4));
  }

  #next(): Version {
    const [file, kind, number] = [this.#random.oneOf(files), this.#random.oneOf(kinds), ++this.count];
    const digest =
      kind === "absent image" ? `sha256:${sha256(String(number))}` : this.#random.below(3) === 0 && this.#digests.pop();
    const container = {
      image: `${this.#rig.registry.host}/app${digest ? `@${digest}` : ""}`,
      args: [`${file}-${number}`],
    };
    const text = yaml(allowlist({ name: file, entry: container, ...(kind === "malformed" && { misspelt: true }) }));
    return { file, number, kind, text, pod: pod({ container }) };
  }
}
