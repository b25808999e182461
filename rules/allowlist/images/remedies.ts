import { printable } from "../../text/printable.ts";
import type { NamedOwner } from "./named-owners.ts";
import { gaps, hasHost } from "./outlines.ts";

/** How to shut out an image, by the outline that it starts most like. Nothing, if no usual slip is to be seen. */
export function remedyFor(owners: readonly NamedOwner[], image: string): string | undefined {
  const ranked = owners.map((owner) => ({ owner, shared: sharedLength(owner.outline, image) }));
  for (const { owner } of ranked.sort((a, b) => b.shared - a.shared))
    for (const remedyOf of remedies) {
      const remedy = remedyOf(owner, image);
      if (remedy) return printable(remedy, 800);
    }
  return undefined;
}

function sharedLength(outline: string, image: string): number {
  const differsAt = [...outline].findIndex((it, at) => it !== image[at] && it !== gaps.dot);
  return differsAt < 0 ? outline.length : differsAt;
}

/** Each gives the remedy for one usual slip. The first that applies is the one to give. */
type Remedy = (owner: NamedOwner, image: string) => string | undefined;

const accidents: Remedy = ({ accident }) =>
  accident &&
  {
    alternation: "A | divides the whole pattern, so put its choices in parentheses.",
    "optional host": "The host is optional. Require it, or name docker\\.io too if you mean that.",
  }[accident];

/** Three digits after the colon are meant for a port. */
const tagAsPort: Remedy = ({ outline }) => {
  const [, repository] = /^([\w.!-]+):(?!\d{3})[^/]*\*$/.exec(outline) ?? [];
  return (
    repository &&
    `A colon can also start a port. Write the plain repository, "${repository.replaceAll(gaps.dot, ".")}", which admits any tag.`
  );
};

const openEnd: Remedy = ({ outline }) => {
  const [, stem, dash, slash] = /^([^*#%]*[a-z0-9])(?:([_-])|[.!:])?[*#](\/?)$/.exec(outline) ?? [];
  if (!stem) return undefined;
  const ofOwner = dash
    ? `List the owners that you mean, as in "${escaped(stem)}${dash}(one|two)/".`
    : `End the name with a slash, as in "${escaped(stem)}/.*" for all that is below it.`;
  return slash
    ? ofOwner
    : `${ofOwner} If it is a repository's name, write the plain repository, or [^/]* in place of .* there.`;
};

/** Straight after a whole domain, or in the last part, a dot may be meant for a slash. */
const unescapedDot: Remedy = ({ outline }) => {
  if (!outline.includes(gaps.dot)) return undefined;
  const [spelled = ""] = /^[^*#%/]+\/([^*#%/]+\/)?/.exec(outline) ?? [];
  return spelled.includes(gaps.dot) && !/[.!](com|dev|io|net|org)!|!\/|^!/.test(spelled)
    ? `An unescaped dot matches any character, so write \\. for each, as in "${escaped(spelled)}".`
    : "An unescaped dot matches any character, so write \\. for a dot, and / for a slash.";
};

const openHost: Remedy = ({ outline }, image) => {
  if (!hasHost(outline)) return undefined;
  if (/^(\*[^-]|#[a-z])/.test(outline))
    return "Spell out the host. For its subdomains, put [a-z0-9-]+\\. before its whole name.";
  const [, restOfHost] = /^[^/]*\*([^/*]+\/)/.exec(outline) ?? [];
  return restOfHost && image.includes(restOfHost, image.indexOf("/"))
    ? "A wildcard in the host matches a slash too, so write [a-z0-9-]+ in its place."
    : undefined;
};

const openToAnyone: Remedy = ({ open }) =>
  open && `Anyone can register an ${open} there. Spell it out, or list those that you mean, as in (one|two).`;

const remedies = [accidents, tagAsPort, openEnd, unescapedDot, openToAnyone, openHost];

function escaped(outline: string): string {
  return outline.replace(/[.!]/g, "\\.");
}
