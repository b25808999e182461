import type { Matcher } from "./patterns.ts";

// Each tries a few strings. A hit is certain, but an unusual pattern can be missed, so these feed warnings only.

export function admitsAnyImage(pattern: Matcher): boolean {
  return ["qzx.invalid/wv/jk", "kj7.test/x9"].every((image) => pattern.test(image) || pattern.test(`${image}:v1`));
}

export function admitsAnyArgument(pattern: Matcher): boolean {
  return ["--qzx=/wv/7", "Jk; 9 wv"].every((argument) => pattern.test(argument));
}

export function admitsAnyFolder(pattern: Matcher): boolean {
  return ["/etc", "/qzx"].every((path) => pattern.test(path)) || pattern.test("/qzx/wv");
}

/** Whether a pattern repeats a dot that is neither escaped nor in a class. */
export function hasWildcard(source: string): boolean {
  return /\.\)*[*+{]/.test(source.replace(/\\./g, "x").replace(/\[[^\]]*\]/g, "x"));
}

const stranger = "qzx.invalid";
const maxRuns = 8;

/** Whether the pattern takes a stranger's registry, with a path made of the pattern's own text. */
export function admitsAnyRegistry(pattern: Matcher, source: string): boolean {
  const runs = literalRuns(source).slice(0, maxRuns);
  const paths = new Set(runs.flatMap((run, at) => [run, runs.slice(at).join(""), run + (runs[at + 1] ?? "")]));
  const hosts = [stranger, `${runs[0]?.split("/")[0]}.${stranger}`];
  return ["x", ...paths].some((path) =>
    hosts.some((host) => ["", ":v1", ":1.2.3"].some((tag) => pattern.test(`${host}/${path.replace(/^\//, "")}${tag}`))),
  );
}

function literalRuns(source: string): string[] {
  const withoutWildcards = source.replace(/\[[^\]]*\]|\{[^}]*\}|\\\w|(?<!\\)\.[*+]|:[^/]*$/g, " ");
  return withoutWildcards.replaceAll("\\", "").match(/[\w./-]+/g) ?? [];
}
