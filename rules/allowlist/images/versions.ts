import { findText } from "../../patterns/find-text.ts";
import { type Instruction, lazyProgram, programOf } from "../../patterns/program.ts";
import { joined, marked, marker } from "../../patterns/rewrite.ts";
import { isWildcard, takenBy } from "../../patterns/wildcards.ts";
import { printable, quoted } from "../../text/printable.ts";
import type { PatternCheck } from "../pattern-linter.ts";
import { validRepository, validTag } from "./grammar.ts";

// The marker stands for a colon that the pattern spells.
const tagged = lazyProgram(`${validRepository}${marker}${validTag}`);
const anyTag = lazyProgram(`${marker}.*`);

const tagWords = [`${marker}1`, "image", "1"];

const endsInOptionalTag = /^[^:]*\((\?:)?:[^()]*\)\?\$$/;

function isColon(instruction: Instruction): boolean {
  return takenBy(instruction, ":") !== "" && !isWildcard(instruction);
}

export const digestInPattern: PatternCheck = ({ text }) =>
  text.includes("@sha256")
    ? { message: "a pattern is never compared with a digest", remedy: "Use containerImageDigests." }
    : undefined;

/** Searches for an image that matches only with its tag, which does not count beside a digest. */
export const tagInPattern: PatternCheck = ({ text, program }, budget) => {
  if (!program.inst.some(isColon) || endsInOptionalTag.test(text)) return undefined;
  const byRepository = joined(program, anyTag());
  const found = findText([marked(program, isColon), tagged()], [byRepository], budget, tagWords);
  if (found === undefined) return undefined;
  const [repository = "", tag = ""] = found.split(marker).map((it) => printable(it, 300));
  return {
    message: `the pattern needs a tag, so it refuses one that has a digest beside it, as in "${repository}:${tag}@sha256:…"`,
    remedy: `Leave the tag out, as in the plain repository "${repository}", or list digests in containerImageDigests.`,
  };
};

/** A pattern that matches a repository alone admits each of its tags, whichever it lists. */
export const optionalTag: PatternCheck = ({ program, test }, budget) => {
  if (!program.inst.some(isColon)) return undefined;
  const found = findText([marked(program, isColon), joined(program, anyTag()), tagged()], [], budget, tagWords);
  const [repository] = found?.split(marker) ?? [];
  if (!repository || !test(repository)) return undefined;
  // Whoever leaves out only capitals and underscores means any tag.
  const anyPlainTag = programOf(`${repository.replaceAll(".", "\\.")}:[a-z0-9][a-z0-9.-]*`);
  const image = findText([anyPlainTag], [program], budget, ["other"]);
  if (image === undefined) return undefined;
  return {
    message: `the tag is optional, so the pattern admits any tag, as in ${quoted(image)}`,
    remedy:
      "Write only the repository. To admit only some versions, list their digests in containerImageDigests and leave image out.",
  };
};
