import type { Matcher } from "./patterns.ts";

// These feed warnings only, so they may miss an unusual pattern.

export function admitsAnyImage(pattern: Matcher): boolean {
  return ["qzx.invalid/wv/jk", "kj7.test/x9"].every((image) => pattern.test(image) || pattern.test(`${image}:v1`));
}

export function admitsAnyArgument(pattern: Matcher): boolean {
  return ["--qzx=/wv/7", "Jk; 9 wv"].every((argument) => pattern.test(argument));
}

const wildcardBeforeFirstSlash = /^[^/]*(?<!\\)(\.|\\S)[*+]/;
const anyHostThenSlash = /^\^?(\((\?:)?)*\[(\^\\?\/|[^\]^]*\.[^\]]*)\][*+](\(:[^)]*\)\?)?\)?\\?\//;
const trailingTag = /(?<!\?):[^/]*$/;

/** Whether a stranger could name a registry of their own that the pattern accepts. */
export function admitsAnyRegistry(pattern: string): boolean {
  return pattern
    .split("$|")
    .some((branch) => anyHostThenSlash.test(branch) || wildcardBeforeFirstSlash.test(branch.replace(trailingTag, "")));
}
