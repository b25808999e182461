import yaml from "js-yaml";
import type { FileLimits } from "../../schemas/limits.ts";
import { printable } from "../text/printable.ts";
import type { YamlChunk } from "./chunks.ts";
import { tooDeep } from "./expand.ts";
import type { ParserListener } from "./nodes.ts";
import { UnreadableFile } from "./problems.ts";
import { kubectlSchema } from "./yaml-schema.ts";

/**
 * Parses each document of a chunk. js-yaml 4 is used because, like kubectl and unlike stricter parsers, it takes the
 * under-indented brackets and quoted lines that charts print. Of two equal keys the later wins, as in kubectl.
 */
export function parseYaml({ text, linesBefore }: YamlChunk, listener: ParserListener): unknown[] {
  // The listener enforces the limit on nesting.
  const options = { schema: kubectlSchema, json: true, maxDepth: Number.POSITIVE_INFINITY, listener };
  try {
    return yaml.loadAll(text, null, options);
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw error;
    const line = Math.min(error.mark?.line ?? 0, text.trimEnd().split("\n").length - 1);
    throw new UnreadableFile({
      line: linesBefore + line + 1,
      message: `not valid YAML or JSON: ${printable(error.reason)}`,
      remedy: syntaxRemedy(text, error.reason),
    });
  }
}

/** What usually lies behind a syntax error, and how it shows in the text. */
const usualCauses: [RegExp, string][] = [
  [/^```/m, "Remove the Markdown fence (```) around it."],
  [/\{\{-? *(\.|if |include |range )/, "If this is a chart's template, pass it through helm template."],
  [/^ *\u00a0|:\u00a0/m, "The file has no-break spaces (U+00A0). Replace them with plain ones."],
  [/^[ \t]*\/\//m, "Remove the // comments, which JSON and YAML do not have."],
];

function syntaxRemedy(text: string, reason: string): string {
  if (reason.startsWith("tab ")) return "Indent with spaces.";
  const [, remedy] = usualCauses.find(([sign]) => sign.test(text)) ?? [];
  return remedy ?? "Check the indentation, quotes and brackets on this line and the one before.";
}

/** Stops the parser as soon as a file nests too deeply or its aliases expand too often. */
export function limitGuard({ nesting, aliasExpansions }: FileLimits): ParserListener {
  const expansionsWithin = new WeakMap<object, number>();
  const totalAtOpen: number[] = [];
  let total = 0;
  let isLeaf = false;

  return (event, state) => {
    if (event === "open") {
      // The parser opens a node twice while it looks for a key, so this only saves its stack; `expander` is exact.
      if (totalAtOpen.push(total) > 2 * nesting + 4) throw tooDeep(nesting, state.line + 1);
      isLeaf = true;
      return;
    }
    const before = totalAtOpen.pop() ?? 0;
    const value: unknown = state.result;
    const isCollection = typeof value === "object" && value !== null;
    if (isLeaf && !state.kind && value !== null) {
      total += 1 + (isCollection ? (expansionsWithin.get(value) ?? 0) : 0);
    } else if (isCollection && state.kind && total > before) {
      expansionsWithin.set(value, total - before);
    }
    isLeaf = false;
    if (total > aliasExpansions) {
      throw new UnreadableFile({
        line: state.line + 1,
        message: `aliases expand more often than the limit of ${aliasExpansions}`,
        remedy: "Write some of the values out, or split the file.",
      });
    }
  };
}
