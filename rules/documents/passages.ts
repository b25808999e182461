import { lineAt } from "./decode.ts";
import { UnreadableFile } from "./problems.ts";
import type { Passage } from "./yaml.ts";

/** Cuts a stream of JSON objects, such as `jq '.items[]'` prints, into one passage each. YAML is a single passage. */
export function passagesOf(text: string): Passage[] {
  const objects = jsonObjects(text);
  if (objects) return objects;
  refuseHiddenLineBreaks(text);
  return [{ text, linesBefore: 0 }];
}

function jsonObjects(text: string): Passage[] | undefined {
  const passages: Passage[] = [];
  let [depth, lines, start, linesBefore, inString] = [0, 0, 0, 0, false];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === "\n") lines++;
    else if (inString && character === "\\") at++;
    else if (depth > 0 && character === '"') inString = !inString;
    else if (inString || character === " " || character === "\t") continue;
    else if (character === "{") {
      if (depth++ === 0) [start, linesBefore] = [at, lines];
    } else if (depth === 0 || character === "#" || character === "'") return undefined;
    else if (character === "}" && --depth === 0) passages.push({ text: text.slice(start, at + 1), linesBefore });
  }
  return depth === 0 ? passages : undefined;
}

/** kubectl ends a line at these characters and editors do not, so they can hide a field inside a comment. */
function refuseHiddenLineBreaks(text: string): void {
  const found = /[\u0085\u2028\u2029]/.exec(text);
  if (!found) return;
  const code = found[0].charCodeAt(0).toString(16).padStart(4, "0");
  throw new UnreadableFile({
    line: lineAt(text, found.index),
    message: `the line holds U+${code}, an invisible line break`,
    remedy: `Remove it, or write it as \\u${code} inside double quotes.`,
  });
}
