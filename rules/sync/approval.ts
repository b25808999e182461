import type { ClusterSettings, FileRef, Selector } from "../../schemas/records/catalog.ts";
import { covers, selectorsOf, selects } from "../catalog/paths.ts";

/** What a cluster may install: the paths that every level approves. */
export class Approval {
  readonly #approved: Selector[];

  constructor({ approvedPaths, sources }: Pick<ClusterSettings, "approvedPaths" | "sources">) {
    const levels = approvedPaths.map((paths) => selectorsOf(paths, sources));
    this.#approved = levels.reduce((soFar, level) => soFar.flatMap((selector) => intersect(selector, level)));
  }

  allows(file: FileRef): boolean {
    return this.#approved.some((selector) => selects(selector, file));
  }

  allowsAll(selector: Selector): boolean {
    return this.#approved.some((approved) => covers(approved, selector));
  }

  /** The parts of a selector that are approved. */
  narrow(selector: Selector): Selector[] {
    return intersect(selector, this.#approved);
  }
}

/** Two selectors are either apart, or one is inside the other. */
function intersect(selector: Selector, others: readonly Selector[]): Selector[] {
  return others.some((other) => covers(other, selector))
    ? [selector]
    : others.filter((other) => covers(selector, other));
}
