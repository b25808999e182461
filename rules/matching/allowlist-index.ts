import type { Container } from "../../schemas/workload.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { isPattern } from "../allowlist/patterns.ts";
import { compareText } from "../text/order.ts";
import { parseImage } from "../workload/image.ts";
import { namespaceOf, type Workload } from "../workload/workload.ts";
import { append, SubstringIndex } from "./substring-index.ts";

/** Allowlists found by one key, as the lists that hold them. Nothing is copied until a key has been chosen. */
type Hits = (readonly Allowlist[])[];

const anyNamespace = "*";
const mostRelated = 8;

/** A fixed set of allowlists, arranged so that a review tries only the few that could match. */
export class AllowlistIndex {
  readonly #byName = new Map<string, Allowlist>();
  readonly #byImage = new Map<string, Allowlist[]>();
  readonly #byImagePattern = new SubstringIndex<Allowlist>();
  readonly #byNamespace = new Map<string, Allowlist[]>();
  readonly #byContainerName = new Map<string, Allowlist[]>();

  /** Of two allowlists with one name, the first is kept. */
  constructor(allowlists: Iterable<Allowlist>) {
    for (const allowlist of allowlists) if (!this.#byName.has(allowlist.name)) this.#add(allowlist);
  }

  get size(): number {
    return this.#byName.size;
  }

  get(name: string): Allowlist | undefined {
    return this.#byName.get(name);
  }

  /** Every allowlist that could match, by name. A match needs the namespace and each image, so the rarest decides. */
  candidates(workload: Workload): Allowlist[] {
    let fewest: Hits = [namespaceOf(workload), anyNamespace].map((key) => this.#byNamespace.get(key) ?? []);
    for (const container of containersOf(workload)) {
      if (count(fewest) <= 1) break;
      const hits = this.#withImage(container);
      if (count(hits) < count(fewest)) fewest = hits;
    }
    const found = new Set<Allowlist>();
    for (const list of fewest) for (const allowlist of list) found.add(allowlist);
    return [...found].sort((a, b) => compareText(a.name, b.name));
  }

  /** The few allowlists that a denied workload was most likely meant for. */
  related(workload: Workload): Allowlist[] {
    if (this.size <= mostRelated) return [...this.#byName.values()];
    const namesake = this.#byName.get(workload.name);
    const clues = [
      namesake ? [namesake] : [],
      this.#byNamespace.get(namespaceOf(workload)) ?? [],
      ...containersOf(workload).flatMap((container) => [
        ...this.#withImage(container),
        this.#byContainerName.get(container.name) ?? [],
      ]),
    ];
    const scores = new Map<Allowlist, number>();
    for (const clue of clues) {
      // A clue that many share says little, and is not worth following to its end.
      for (const allowlist of clue.slice(0, 4 * mostRelated)) {
        scores.set(allowlist, (scores.get(allowlist) ?? 0) + 1 / clue.length);
      }
    }
    const ranked = [...scores].sort(([, a], [, b]) => b - a).slice(0, mostRelated);
    // Comparing is the costly part of a denial, so one that trails far behind the best is not worth it.
    return ranked.filter(([, score]) => 4 * score > (ranked[0]?.[1] ?? 0)).map(([allowlist]) => allowlist);
  }

  #withImage(container: Container): Hits {
    const { repository, canonical, tag = "latest", digest = "" } = parseImage(container.image);
    const exact = [canonical, digest].map((key) => this.#byImage.get(key) ?? []);
    return [...exact, ...this.#byImagePattern.find(`${repository}:${tag}`)];
  }

  #add(allowlist: Allowlist): void {
    this.#byName.set(allowlist.name, allowlist);
    const namespaces = allowlist.terms.namespaces?.items;
    for (const key of namespaces && !namespaces.some(isPattern) ? namespaces : [anyNamespace]) {
      append(this.#byNamespace, key, allowlist);
    }
    const { containerNames, images, imageTexts } = allowlist.keys;
    for (const name of containerNames) append(this.#byContainerName, name, allowlist);
    for (const image of images) append(this.#byImage, image, allowlist);
    for (const text of imageTexts) this.#byImagePattern.add(text, allowlist);
  }
}

function containersOf({ spec }: Workload): Container[] {
  return spec.initContainers ? [...spec.containers, ...spec.initContainers] : spec.containers;
}

function count(hits: Hits): number {
  return hits.reduce((total, list) => total + list.length, 0);
}
