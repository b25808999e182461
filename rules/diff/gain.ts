import type { Allowlist } from "../allowlist/compiled.ts";
import { isWithin } from "../exact/path.ts";
import type { Meaning } from "../grants/meanings.ts";
import type { Budget } from "../patterns/budget.ts";

/** The gravest first. All but the last two make an allowlist wider. */
const gravities = ["node", "host", "scope", "code", "pod", "other", "script", "version"] as const;
export type Gravity = (typeof gravities)[number];

/** Something that one allowlist admits, and that another cannot be shown to. */
export interface Gain {
  gravity: Gravity;
  /** Without one, it is about the pod. */
  container?: string;
  /** Completes "it may …" with the bare fact. */
  may: string;
  /** Completes "since …". */
  since?: string;
  meaning?: Meaning;
  /** A command or a script, in full. */
  listing?: string;
  /** A pinned pod asks for less. If the old one is not kept, a loss says the same. */
  isLess?: boolean;
  /** The other direction has it too, so as a loss it says nothing. */
  isMutual?: boolean;
  /** The exemption that it rests on, which then needs no reason of its own. */
  exemption?: string;
  /** The fields of a pinned pod that it accounts for, each as the names along its path. */
  fields?: string[][];
}

/** What is compared. All that a new allowlist admits is a gain. */
export interface Versions {
  next: Allowlist;
  previous: Allowlist | undefined;
  budget: Budget;
}

export function rankOf({ gravity }: Pick<Gain, "gravity">): number {
  return gravities.indexOf(gravity);
}

export function isWider(gain: Gain): boolean {
  return rankOf(gain) < rankOf({ gravity: "script" });
}

/** Whether a pinned pod's gain needs no reason of its own, beside one about the same field. */
export function isToldBy(gain: Gain, other: Gain): boolean {
  return (
    (gain.container === undefined || gain.container === other.container) &&
    (isWider(other) || !isWider(gain)) &&
    isWithin(gain.fields?.[0] ?? [], other.fields ?? [])
  );
}

/** A gain that is as grave as what it means. */
export function grant(may: string, meaning: Meaning | undefined, more: Partial<Gain> = {}): Gain {
  return { gravity: meaning?.reach ?? "other", may, meaning, ...more };
}

/** Of several accounts of one thing, the one that is least grave, and then the shortest. */
export function leastOf<T>(options: Iterable<T>, gainsOf: (option: T) => Gain[]): Gain[] | undefined {
  const weight = (gains: Gain[]) => gains.filter(isWider).length * 1e6 + gains.length;
  let least: Gain[] | undefined;
  for (const option of options) {
    const gains = gainsOf(option);
    if (gains.length === 0) return gains;
    if (!least || weight(gains) < weight(least)) least = gains;
  }
  return least;
}

/** A word that has a space or a line break, such as a script, gets lines of its own. */
export function listingOf(words: readonly string[]): string {
  const isLong = (word = "") => /\s/.test(word);
  return words
    .map((word, at, all) => (at === 0 ? "" : isLong(word) || isLong(all[at - 1]) ? "\n" : " ") + (word || '""'))
    .join("");
}
