import type { Reason } from "../../rules/diff/reasons.ts";
import type { NamedDiff } from "../../rules/diff/sets.ts";
import { codeBlock, inertSentence, inlineCode } from "../../rules/text/markdown.ts";
import { pluralize, printable } from "../../rules/text/printable.ts";
import { type Change, changes } from "../../schemas/records/changes.ts";

export function describeDiffs(diffs: readonly NamedDiff[]): string {
  const titleOf = titles(diffs);
  const linesOf = ({ text, listing }: Reason) => [
    `  ${text}`,
    ...(listing === undefined ? [] : [listing.replace(/^/gm, "    | ")]),
  ];
  return diffs.flatMap((it) => [`${titleOf(it)}: ${it.change}`, ...it.reasons.flatMap(linesOf)]).join("\n");
}

const summaries: Record<Change, string> = {
  none: "admits the same",
  narrower: "admits less",
  "new-version": "has the same privileges, for another version",
  wider: "**admits more, and needs a careful review**",
};

/** For a pull request's comment. Whatever a file says stays text there: no markup, link or mention. */
export function diffsAsMarkdown(diffs: readonly NamedDiff[]): string {
  const titleOf = titles(diffs);
  const changed = diffs.filter(({ change }) => change !== "none");
  const tally = changes.toReversed().flatMap((change) => {
    const count = diffs.filter((it) => it.change === change).length;
    return count === 0 ? [] : `${count} \`${change}\``;
  });
  const sections = changed.map((it) =>
    [
      `#### ${inlineCode(titleOf(it))}: \`${it.change}\``,
      `It ${summaries[it.change]}.`,
      it.reasons.map(asItem).join("\n"),
    ].join("\n\n"),
  );
  const unchanged = diffs.filter(({ change }) => change === "none").map((it) => inlineCode(titleOf(it)));
  return [
    `### Hallpass: ${pluralize(diffs.length, "allowlist")}, ${tally.join(", ")}`,
    ...sections,
    ...(unchanged.length > 0
      ? [`Unchanged: ${unchanged.slice(0, 20).join(", ")}${unchanged.length > 20 ? ", …" : ""}`]
      : []),
  ].join("\n\n");
}

function asItem({ text, listing }: Reason): string {
  return `- ${inertSentence(text)}${listing === undefined ? "" : `\n\n${codeBlock(listing)}\n`}`;
}

/** A name, with its file where several files have it. */
function titles(diffs: readonly NamedDiff[]): (diff: NamedDiff) => string {
  const counts = new Map<string, number>();
  for (const { name } of diffs) counts.set(name, (counts.get(name) ?? 0) + 1);
  return ({ name, file }) => (counts.get(name) === 1 ? name : `${name} (${printable(file, 1100)})`);
}
