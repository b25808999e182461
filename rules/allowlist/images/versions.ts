import { findText } from "../../patterns/find-text.ts";
import { type Instruction, lazyProgram } from "../../patterns/program.ts";
import { joined, marked, marker } from "../../patterns/rewrite.ts";
import { isWildcard, takenBy } from "../../patterns/wildcards.ts";
import { printable } from "../../text/printable.ts";
import type { PatternCheck } from "../pattern-linter.ts";
import { validRepository, validTag } from "./grammar.ts";

// The marker stands for a colon that the pattern spells.
const tagged = lazyProgram(`${validRepository}${marker}${validTag}`);
const anyTag = lazyProgram(`${marker}.*`);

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
  const found = findText([marked(program, isColon), tagged()], [byRepository], budget, [`${marker}1`, "image", "1"]);
  if (found === undefined) return undefined;
  const [repository = "", tag = ""] = found.split(marker).map((it) => printable(it, 300));
  return {
    message: `the pattern needs a tag, so it refuses one that has a digest beside it, as in "${repository}:${tag}@sha256:…"`,
    remedy: `Leave the tag out, as in the plain repository "${repository}", or list digests in containerImageDigests.`,
  };
};
