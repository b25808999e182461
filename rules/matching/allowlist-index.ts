import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import { KiB } from "../../schemas/limits.ts";
import type { Allowlist, Invalidation } from "../allowlist/compiled.ts";
import { isPattern } from "../allowlist/patterns.ts";
import { append, jsonBytes } from "../collections/lists.ts";
import type { Need } from "../constraints/profiles.ts";
import { parseImage, pulledTag } from "../images/reference.ts";
import { printable } from "../text/printable.ts";
import { containerField, fromContainers, namespaceOf, type Workload } from "../workload/workload.ts";
import { BucketSearch, inOrder, maxUnsearched } from "./bucket-search.ts";
import { criteriaFieldsOf, imageField, namespaceField } from "./criteria-fields.ts";
import type { PodField } from "./field-index.ts";
import { type Hits, ImageIndex } from "./image-index.ts";
import { pinnedFieldsToFind } from "./pinned-fields.ts";

/** What a workload is judged against. */
export interface Policy {
  profile: ProfileName;
  allowlists: AllowlistIndex;
}

const anyNamespace = "*";
const maxRelated = 8;
/** Anyone can send a pod with a million fields, and a search by fewer is only less sharp. */
const maxSearchedBytes = 64 * KiB;

/** A fixed set of allowlists, arranged so that a review tries only the few that could match. */
export class AllowlistIndex {
  readonly #all = new Set<Allowlist>();
  /** The current one comes before those that are held. */
  readonly #byName = new Map<string, Allowlist[]>();
  readonly #byImage = new ImageIndex();
  readonly #byNamespace = new Map<string, Allowlist[]>();
  readonly #byContainerName = new Map<string, Allowlist[]>();
  readonly #search = new BucketSearch();

  /** They are found apart from the others, since they cover no whole pod. */
  readonly #sidecars = new ImageIndex();
  readonly #revokedImages: ReadonlyMap<string, Invalidation>;
  #sidecarCount = 0;

  /**
   * Of two current allowlists with one name, the first is kept. `revokedImages` is by digest, or by canonical repository
   * and tag.
   */
  constructor(allowlists: Iterable<Allowlist>, revokedImages: ReadonlyMap<string, Invalidation> = new Map()) {
    this.#revokedImages = revokedImages;
    const held: Allowlist[] = [];
    for (const allowlist of allowlists) {
      if (allowlist.terms.held) held.push(allowlist);
      else if (!this.#byName.has(allowlist.name)) this.#add(allowlist);
    }
    for (const allowlist of held) this.#add(allowlist);
  }

  get hasSidecars(): boolean {
    return this.#sidecarCount > 0;
  }

  /** The sidecar allowlists that may have an entry for a container's image, by name. */
  sidecarsFor(container: Container): Allowlist[] {
    return inOrder(this.#sidecars.find(container));
  }

  hasSidecarsFor(container: Container): boolean {
    return count(this.#sidecars.find(container)) > 0;
  }

  /** Those of them that could cover it. `alone` is its pod without the other containers. */
  sidecarCandidates(container: Container, alone: Workload, needs: readonly Need[]): Allowlist[] {
    return [...this.#search.find(this.#sidecars.find(container), () => fieldsToFind(alone, needs, true))];
  }

  /** Those that a container which none covers was most likely meant for: of many, a few that `hasImage`. */
  relatedSidecars(container: Container, pod: Workload, hasImage: (allowlist: Allowlist) => boolean): Allowlist[] {
    const hits = this.#sidecars.find(container);
    if (count(hits) <= maxUnsearched) return inOrder(hits);
    const related = new Set<Allowlist>();
    const isInNamespace = ({ terms }: Allowlist) => terms.namespaces?.test(namespaceOf(pod)) ?? true;
    for (const isNear of [true, false]) {
      const fields = [imageField(container), ...(isNear ? [namespaceField(pod)] : [])];
      for (const allowlist of this.#search.find(hits, () => fields)) {
        if ((!isNear || isInNamespace(allowlist)) && hasImage(allowlist)) related.add(allowlist);
        if (related.size >= maxRelated) return [...related];
      }
    }
    return [...related];
  }

  /** A line for each of a workload's images that no allowlist may admit. */
  revokedImagesIn({ spec }: Workload, now: number): string[] {
    if (this.#revokedImages.size === 0) return [];
    return fromContainers(spec, (container, list) => {
      const image = parseImage(container.image);
      const pulled = image.digest ?? `${image.canonical}:${pulledTag(image)}`;
      const invalidation = this.#revokedImages.get(pulled);
      if (!invalidation || now < invalidation.from) return [];
      const reason = image.digest
        ? `the image ${invalidation.why}`
        : `the tag ${printable(pulled, 400)} ${invalidation.why}. Give a good image by its digest, or use another tag.`;
      return [`${containerField(list, container)}.image: ${reason}`];
    });
  }

  get size(): number {
    return this.#byName.size;
  }

  get(name: string): Allowlist | undefined {
    return this.#byName.get(name)?.[0];
  }

  named(name: string): readonly Allowlist[] {
    return this.#byName.get(name) ?? [];
  }

  has(allowlist: Allowlist): boolean {
    return this.#all.has(allowlist);
  }

  get all(): Allowlist[] {
    return [...this.#all];
  }

  /** An index of other allowlists, under the same revocations of images. */
  rebuilt(change: (all: Allowlist[]) => Allowlist[]): AllowlistIndex {
    return new AllowlistIndex(change(this.all), this.#revokedImages);
  }

  /**
   * Every allowlist that could match, by name, with those that are held last. A match needs the namespace and each
   * image, so the rarest decides. Where many share even that, the pod's other fields tell them apart.
   */
  candidates(workload: Workload, needs: readonly Need[]): Iterable<Allowlist> {
    let fewest: Hits = [namespaceOf(workload), anyNamespace].map((key) => this.#byNamespace.get(key) ?? []);
    for (const container of containersOf(workload)) {
      if (count(fewest) <= 1) break;
      const hits = this.#byImage.find(container);
      if (count(hits) < count(fewest)) fewest = hits;
    }
    return this.#search.find(fewest, () => fieldsToFind(workload, needs, false));
  }

  /** The few allowlists that a denied workload was most likely meant for. */
  related(workload: Workload): Allowlist[] {
    if (this.size <= maxRelated) return this.all.filter(({ terms }) => !terms.sidecar);
    const namesake = this.get(workload.name);
    const clues = [
      namesake && !namesake.terms.sidecar ? [namesake] : [],
      this.#byNamespace.get(namespaceOf(workload)) ?? [],
      ...containersOf(workload).flatMap((container) => [
        ...this.#byImage.find(container),
        this.#byContainerName.get(container.name) ?? [],
      ]),
    ];
    const scores = new Map<Allowlist, number>();
    for (const clue of clues) {
      // A clue that many share says little, and is not worth following to its end.
      for (const allowlist of clue.slice(0, 4 * maxRelated)) {
        scores.set(allowlist, (scores.get(allowlist) ?? 0) + 1 / clue.length);
      }
    }
    const ranked = [...scores].sort(([, a], [, b]) => b - a).slice(0, maxRelated);
    // Comparing is the costly part of a denial, so one that trails far behind the best is not worth it.
    return ranked.filter(([, score]) => 4 * score > (ranked[0]?.[1] ?? 0)).map(([allowlist]) => allowlist);
  }

  #add(allowlist: Allowlist): void {
    this.#all.add(allowlist);
    append(this.#byName, allowlist.name, allowlist);
    if (allowlist.terms.sidecar) {
      this.#sidecars.add(allowlist);
      this.#sidecarCount++;
      return;
    }
    const namespaces = allowlist.terms.namespaces?.items;
    for (const key of namespaces && !namespaces.some(isPattern) ? namespaces : [anyNamespace]) {
      append(this.#byNamespace, key, allowlist);
    }
    for (const name of allowlist.keys.containerNames) append(this.#byContainerName, name, allowlist);
    this.#byImage.add(allowlist);
  }
}

function containersOf({ spec }: Workload): Container[] {
  return spec.initContainers ? [...spec.containers, ...spec.initContainers] : spec.containers;
}

function count(hits: Hits): number {
  return hits.reduce((total, list) => total + list.length, 0);
}

function fieldsToFind(workload: Workload, needs: readonly Need[], isSidecar: boolean): PodField[] {
  if (jsonBytes(workload.spec) > maxSearchedBytes) return [namespaceField(workload)];
  return [...criteriaFieldsOf(workload, needs), ...pinnedFieldsToFind(workload, isSidecar)];
}
