/**
 * The longest run of characters that every match of an RE2 pattern must contain, or "" if none is certain.
 * Anything inside a group or a class is passed over, and any syntax that is not plainly understood gives up.
 */
export function requiredText(pattern: string): string {
  if (/\(\?[^:]|\\[^\Wdws]|\[:/.test(pattern)) return "";
  const runs = [""];
  let depth = 0;
  for (const [token] of pattern.matchAll(/\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{[0-9,]*\}|./gs)) {
    if (token === "(") depth++;
    if (token === ")") depth--;
    if (token === "|" && depth === 0) return "";

    const character = depth === 0 ? /^(?:([\w/:@-])|\\(\W))$/.exec(token) : null;
    const run = runs.pop() ?? "";
    if (character) runs.push(run + (character[1] ?? character[2]));
    else runs.push(/^[*+?{]/.test(token) ? run.slice(0, -1) : run, "");
  }
  return runs.reduce((longest, run) => (run.length > longest.length ? run : longest));
}
