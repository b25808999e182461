import { distance } from "fastest-levenshtein";

/** The known word that `word` is most like, if it is within `maxDistance` edits. Letter case costs nothing. */
export function nearest(word: string, known: Iterable<string>, maxDistance = Number.POSITIVE_INFINITY) {
  const typed = word.slice(0, 100).toLowerCase();
  let best: string | undefined;
  let bestDistance = maxDistance + 1;
  for (const candidate of known) {
    const edits = distance(typed, candidate.toLowerCase());
    if (edits < bestDistance) [best, bestDistance] = [candidate, edits];
  }
  return best;
}
