import { append } from "../collections/lists.ts";
import { unique } from "../text/order.ts";
import { inWords, printable, printableLines, truncateList } from "../text/printable.ts";
import { addedContainer } from "./containers.ts";
import { type Gain, rankOf } from "./gain.ts";

/** A sentence, which may lead in to a command or a script. Neither has a control character or a credential. */
export interface Reason {
  text: string;
  listing?: string;
}

/** As one string, in which the listing is the lines after the first. */
export function reasonText({ text, listing }: Reason): string {
  return listing === undefined ? text : `${text}\n${listing}`;
}

/** The gravest first. */
export function describeGains(gains: readonly Gain[]): Reason[] {
  return sentences(gains, ({ may, since, meaning }, subject, pronoun) => {
    const fact = `may ${may}${since ? `, since ${since}` : ""}`;
    return meaning ? `${subject} can ${meaning.can}: ${pronoun} ${fact}` : `${subject} ${fact}`;
  });
}

/** A loss is given as the bare fact, since another grant may still mean the same. */
export function describeLosses(losses: readonly Gain[]): Reason[] {
  const gone = new Set(losses.flatMap(({ may, container }) => (may === addedContainer.may ? [container] : [])));
  return sentences(
    losses.filter(({ may, container }) => may === addedContainer.may || !gone.has(container)),
    ({ may }, subject) => `${subject} may no longer ${may}`,
  );
}

/** What several containers share is said once. */
function sentences(gains: readonly Gain[], write: (gain: Gain, subject: string, pronoun: string) => string): Reason[] {
  const groups = new Map<string, Gain[]>();
  for (const gain of gains.toSorted((a, b) => rankOf(a) - rankOf(b)))
    append(groups, JSON.stringify([gain.container === undefined, gain.may, gain.listing]), gain);
  return [...groups.values()].flatMap((group) =>
    group.slice(0, 1).map((gain) => {
      const names = unique(group.flatMap(({ container }) => (container === undefined ? [] : printable(container))));
      const subject =
        names.length === 0
          ? "The pod"
          : `Container${names.length > 1 ? "s" : ""} ${inWords(truncateList(names, 10).map((it) => it.replace(/^and /, "")))}`;
      const text = write(gain, subject, names.length > 1 ? "they" : "it");
      return gain.listing === undefined
        ? { text: `${text}.` }
        : { text: `${text}:`, listing: printableLines(gain.listing.trimEnd()) };
    }),
  );
}
