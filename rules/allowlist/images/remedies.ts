import { printable } from "../../text/printable.ts";
import type { NamedOwner } from "./named-owners.ts";
import { gaps, hasHost } from "./outlines.ts";

/** How to shut out an image, by the outline that it starts most like. Nothing, if no usual slip is to be seen. */
export function remedyFor(owners: readonly NamedOwner[], image: string): string | undefined {
  const ranked = owners.map((owner) => ({ owner, shared: sharedLength(owner.outline, image) }));
  for (const { owner } of ranked.sort((a, b) => b.shared - a.shared)) {
    const remedy = remedyOf(owner);
    if (remedy) return printable(remedy, 800);
  }
  return undefined;
}

function sharedLength(outline: string, image: string): number {
  const differsAt = [...outline].findIndex((it, at) => it !== image[at] && it !== gaps.dot);
  return differsAt < 0 ? outline.length : differsAt;
}

function remedyOf({ outline, accident }: NamedOwner): string | undefined {
  if (accident === "alternation") return "A | divides the whole pattern, so put its choices in parentheses.";
  if (accident === "optional host")
    return "The host is optional. Require it, or name docker\\.io too if you mean that.";

  const [, repository] = /^([\w.!-]+):\*$/.exec(outline) ?? [];
  if (repository)
    return `A colon can also start a port. Write the plain repository, "${repository.replaceAll(gaps.dot, ".")}", which admits any tag.`;

  const [, stem, slash] = /^([^*#%]*[a-z0-9])[._!:-]?[*#](\/?)$/.exec(outline) ?? [];
  if (stem) {
    const otherwise = slash
      ? ""
      : " If it is a repository's name, write the plain repository, or [^/]* in place of .* there.";
    return `End the name with a slash, as in ${escaped(stem)}/.* for all that is below it.${otherwise}`;
  }
  if (outline.includes(gaps.dot)) {
    const [spelled] = /^[^*#%/]+\/([^*#%/]+\/)?/.exec(outline) ?? [];
    return `An unescaped dot matches any character, so write \\. for each${spelled ? `, as in ${escaped(spelled)}` : ""}.`;
  }
  if (hasHost(outline) && /^(\*|#[a-z])/.test(outline))
    return "Spell out the host. For its subdomains, put [a-z0-9-]+\\. before its whole name.";
  return undefined;
}

function escaped(outline: string): string {
  return outline.replace(/[.!]/g, "\\.");
}
