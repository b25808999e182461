import { parseImage } from "../../images/reference.ts";
import { findText } from "../../patterns/find-text.ts";
import { lazyProgram, type Program, programOf } from "../../patterns/program.ts";
import { marker } from "../../patterns/rewrite.ts";
import { unique } from "../../text/order.ts";
import { quoted } from "../../text/printable.ts";
import { anyImageOf } from "../breadth.ts";
import { cannotTell, type PatternCheck } from "../pattern-linter.ts";
import { validRepository, validTag } from "./grammar.ts";
import { namedOwners } from "./named-owners.ts";
import { outlinesOf } from "./outlines.ts";
import { remedyFor } from "./remedies.ts";

const validReference = lazyProgram(`${validRepository}(?::${validTag})?`);
/** A domain that stands for any that a stranger could register. */
const strangersHost = lazyProgram("(?:[^/]*\\.)?other\\.example/.*");
const plausibleHost = lazyProgram("[^/]*\\.[a-z]{2,}/.*");

const doubledDash = lazyProgram(".*--.*");

const markers = new RegExp(`${marker}+`, "g");
const words = ["-other", "other", "5000", "-", ".", "x", "/", "1"];
/** What compiling a character costs, beside a step of `findText`. */
const compileCost = 10;

const nameIt = "Name the registry and the repository.";

/** The plainest case, which needs no outline. */
export const anyImage: PatternCheck = (pattern, budget) => {
  const names = ["other", "example"];
  const image = anyImageOf(pattern, budget)?.replace(markers, () => names.shift() ?? "image");
  if (image === undefined || !pattern.test(image)) return undefined;
  return { message: `the pattern admits any image, from any registry, such as ${quoted(image)}`, remedy: nameIt };
};

/** Works out the hosts and owners that a pattern seems to name, and searches for an image of another that it admits. */
export const otherOwner: PatternCheck = (pattern, budget) => {
  const outlines = outlinesOf(pattern.program, budget);
  // Taking an outline apart can take time in the square of its length.
  for (const { text } of outlines.all) budget.spend(Math.ceil(text.length ** 2 / 64));
  const owners = namedOwners(outlines);
  if (outlines.isLiteral && owners.every(({ accident }) => !accident)) return undefined;

  const references = unique(owners.flatMap(({ references }) => references)).join("|");
  budget.spend(references.length * compileCost);
  const named = programOf(references);
  const find = (wanted: Program[], unwanted: Program[] = []) =>
    findText([pattern.program, ...wanted, validReference()], [named, ...unwanted], budget, words);
  // The search with no shape finds one if there is any. The others find one that makes the danger plain.
  const strangers = find([strangersHost()]);
  const found = strangers ?? find([]);
  if (found === undefined) return undefined;
  const image = strangers ?? find([plausibleHost()], [doubledDash()]) ?? found;
  // A search takes `\b` and its like for granted.
  if (!pattern.test(image)) return cannotTell;

  const [example, remedy] = [quoted(image), remedyFor(owners, image)];
  if (strangers) return { message: `the pattern admits any registry, as in ${example}`, remedy: remedy ?? nameIt };
  const { canonical, repository } = parseImage(image);
  const where = canonical === repository ? "" : " on Docker Hub";
  return {
    message: `the pattern admits another host or owner than it seems to, as in ${example}${where}`,
    remedy: remedy ?? "Spell out the host and the owner in lower case, with no wildcard or optional part.",
  };
};
