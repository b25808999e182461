import type { Container } from "../../schemas/kubernetes/workload.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { append } from "../collections/lists.ts";
import { parseImage } from "../images/reference.ts";
import { SubstringIndex } from "./substring-index.ts";

/** Allowlists found by one key, as the lists that hold them. Nothing is copied until a key has been chosen. */
export type Hits = (readonly Allowlist[])[];

/** Finds the allowlists that may have an entry for an image. */
export class ImageIndex {
  readonly #exact = new Map<string, Allowlist[]>();
  readonly #patterns = new SubstringIndex<Allowlist>();

  add(allowlist: Allowlist): void {
    for (const image of allowlist.keys.images) append(this.#exact, image, allowlist);
    for (const text of allowlist.keys.imageTexts) this.#patterns.add(text, allowlist);
  }

  find({ image }: Container): Hits {
    const { repository, canonical, tag = "latest", digest = "" } = parseImage(image);
    const exact = [canonical, digest].map((key) => this.#exact.get(key) ?? []);
    return [...exact, ...this.#patterns.find(`${repository}:${tag}`)];
  }
}
