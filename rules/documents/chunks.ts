import { refuseAmbiguousText } from "./ambiguous-text.ts";
import { tidy, withLineFeeds } from "./decode.ts";
import { standardYaml } from "./separators.ts";

/** Part of a file, and the number of lines before it. */
export interface YamlChunk {
  text: string;
  linesBefore: number;
}

/** Cuts a stream of JSON objects, such as `jq '.items[]'` prints, into one chunk each. YAML is a single chunk. */
export function chunksOf(verbatim: string, isForKubectl: boolean): YamlChunk[] {
  const objects = bracedObjects(withLineFeeds(verbatim));
  // kubectl reads whatever is not strictly JSON by YAML's rules, even if it opens with a brace.
  if (objects?.every(isJson)) return objects;
  if (isForKubectl) refuseAmbiguousText(verbatim);
  const text = standardYaml(tidy(verbatim));
  return bracedObjects(text) ?? [{ text, linesBefore: 0 }];
}

function isJson({ text }: YamlChunk): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function bracedObjects(text: string): YamlChunk[] | undefined {
  const chunks: YamlChunk[] = [];
  let [depth, lines, start, linesBefore, inString] = [0, 0, 0, 0, false];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === "\n") lines++;
    else if (inString && character === "\\") at++;
    else if (depth > 0 && character === '"') inString = !inString;
    else if (inString || character === " " || character === "\t" || character === "\ufeff") continue;
    else if (character === "{") {
      if (depth++ === 0) [start, linesBefore] = [at, lines];
    } else if (depth === 0 || character === "#" || character === "'") return undefined;
    else if (character === "}" && --depth === 0) chunks.push({ text: text.slice(start, at + 1), linesBefore });
  }
  return depth === 0 ? chunks : undefined;
}
