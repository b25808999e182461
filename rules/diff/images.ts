import { RE2JS } from "re2js";
import { anyImageOf } from "../allowlist/breadth.ts";
import type { ContainerRule, ImageRule } from "../allowlist/compiled.ts";
import { homeOf } from "../allowlist/listed-digests.ts";
import type { TextMatcher } from "../allowlist/patterns.ts";
import { type ImageReference, parseImage, pulledTag } from "../images/reference.ts";
import { repositoryOfPattern } from "../images/repository.ts";
import { admitsOnlyDigests, imageMatches } from "../matching/image.ts";
import { withinBudget } from "../patterns/budget.ts";
import { findText } from "../patterns/find-text.ts";
import { unique } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import { type Gain, isWider, type Versions } from "./gain.ts";

const anyTag = "(:[^/:@]*)?";
const newRepository = "it has a new repository";
const maxDigestsNamed = 3;

/** The images that an entry admits by name or by a listed digest, and that its counterpart does not. */
export function imageGains(rule: ContainerRule, old: ContainerRule | undefined, versions: Versions): Gain[] {
  const { literal, pattern } = rule.image;
  // Strictness is a term of its own, so a name counts here even where only digests admit.
  const named = pattern ? patternGains(pattern, old, versions) : literal ? literalGains(literal, old, versions) : [];
  return [...named, ...digestGains(rule, old, versions, named.some(isWider))];
}

/** A tag or a digest. It is another version only if its repository was admitted before. */
export function otherImage(image: ImageReference, repository: "same" | "other" | "first"): Gain {
  const reference = image.digest ? `${image.repository}@${image.digest}` : `${image.repository}:${pulledTag(image)}`;
  const may = `run the image ${printable(reference, 600)}`;
  return repository === "same"
    ? { gravity: "version", may }
    : code(may, repository === "other" ? newRepository : undefined);
}

function code(may: string, since?: string): Gain {
  return { gravity: "code", may, since };
}

function patternGains(pattern: TextMatcher, old: ContainerRule | undefined, versions: Versions): Gain[] {
  if (old?.image.pattern?.text === pattern.text) return [];
  if (old && findText([pattern.text], patternsFor(old.image), versions.budget) === undefined) return [];
  const text = printable(pattern.text, 2048);
  const may = withinBudget(() => anyImageOf(pattern, versions.budget.reserve))
    ? `run any image at all, by the pattern ${text}`
    : `run any image that matches ${text}`;
  const repository = repositoryOfPattern(pattern.text);
  const isMoved = old && repository && !hasRepository(old, parseImage(repository.name), versions);
  return [code(may, isMoved ? newRepository : old && "the pattern is looser")];
}

function literalGains(literal: ImageReference, old: ContainerRule | undefined, versions: Versions): Gain[] {
  const isAnyTag = literal.tag === undefined && literal.digest === undefined;
  const repository = !old ? "first" : hasRepository(old, literal, versions) ? "same" : "other";
  const gain = isAnyTag
    ? code(
        `run any tag of the image ${printable(literal.repository, 600)}`,
        repository === "other" ? newRepository : undefined,
      )
    : otherImage(literal, repository);
  // Even with a digest that was listed, another repository would make its next tag look like a new version.
  if (!old || !versions.previous || repository !== "same") return [gain];

  const onlyDigests = literal.digest !== undefined && admitsOnlyDigests(versions.previous.terms);
  // No entry names such a digest, so only one that takes the whole repository admits it.
  const example = isAnyTag ? { ...literal, digest: "any" } : literal;
  const admits = (repository: string) => imageMatches({ ...example, repository }, old.image, onlyDigests);
  if (spellingsOf(literal).every(admits)) return [];
  if (!admits(literal.repository)) return [gain];
  return [{ gravity: "version", may: `name ${printable(literal.repository, 600)} in Docker Hub's other ways` }];
}

/** A listed digest matches from any mirror, so its repository is the one in which the pipeline looks for it. */
function digestGains(rule: ContainerRule, old: ContainerRule | undefined, versions: Versions, isTold: boolean): Gain[] {
  const { next, previous } = versions;
  if (rule.image.digests.size === 0) return [];
  const home = homeOf(rule, next)?.name;
  const isMoved =
    old &&
    previous &&
    home !== homeOf(old, previous)?.name &&
    !(home && hasRepository(old, parseImage(home), versions));
  const repository = printable(rule.image.literal?.repository ?? home ?? "any repository", 600);
  const digests = [...rule.image.digests].filter((it) => !old?.image.digests.has(it));
  const images =
    digests.length > maxDigestsNamed
      ? [`run ${digests.length}${old ? " more" : ""} listed digests of ${repository}`]
      : digests.map((digest) => `run the image ${home ? `${repository}@` : ""}${digest}`);
  return [
    ...(isMoved && !isTold ? [code(`take its listed digests from ${repository}`, newRepository)] : []),
    ...images.map((may): Gain => ({ gravity: old ? "version" : "code", may })),
  ];
}

/** Whether an entry admits some image of a repository. */
function hasRepository(old: ContainerRule, image: ImageReference, { previous, budget }: Versions): boolean {
  const { literal, pattern } = old.image;
  if (literal) return literal.canonical === image.canonical;
  if (!pattern) return previous !== undefined && homeOf(old, previous)?.name === image.canonical;
  const names = spellingsOf(image).map((it) => RE2JS.quote(it));
  const example = findText([pattern.text, `(${names.join("|")})${anyTag}`], [], budget);
  return example !== undefined && pattern.test(example);
}

/** What a pattern may match without admitting more than the entry does. */
function patternsFor({ literal, pattern }: ImageRule): string[] {
  if (pattern) return [pattern.text];
  if (!literal || literal.digest !== undefined) return [];
  const rest = literal.tag === undefined ? anyTag : RE2JS.quote(`:${literal.tag}`);
  return spellingsOf(literal).map((repository) => RE2JS.quote(repository) + rest);
}

/** A literal admits each way to name a repository of Docker Hub, and a pattern only those that it spells. */
function spellingsOf({ repository, canonical }: ImageReference): string[] {
  const path = canonical.replace(/^docker\.io\//, "");
  const others = ["", "docker.io/", "index.docker.io/"].flatMap((host) => [
    host + path,
    host + path.replace(/^library\//, ""),
  ]);
  return unique([repository, ...others.filter((it) => parseImage(it).canonical === canonical)]);
}
