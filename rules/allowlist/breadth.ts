import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { FieldErrorDetail } from "../../schemas/problem.ts";
import type { Budget } from "../patterns/budget.ts";
import { findText } from "../patterns/find-text.ts";
import { type Instruction, lazyProgram, type Program } from "../patterns/program.ts";
import { marked, marker } from "../patterns/rewrite.ts";
import { isAnything, isWildcard } from "../patterns/wildcards.ts";
import type { PatternCheck } from "./pattern-linter.ts";

// A pattern admits anything of a kind if it matches a text of that shape in which wildcards alone read each `name`.

/** Longer than what a few unescaped dots would match. */
const name = `${marker}{3,}`;

/** A search for such a text, in which the marker stands for what a wildcard reads. */
function matchOfShape(shape: string, isOpen: (instruction: Instruction) => boolean) {
  const shaped = lazyProgram(shape);
  return ({ program }: { program?: Program }, budget: Budget): string | undefined =>
    program?.inst.some(isOpen) ? findText([shaped(), marked(program, isOpen)], [], budget, ["1"]) : undefined;
}

function warning(find: ReturnType<typeof matchOfShape>, detail: FieldErrorDetail): PatternCheck {
  return (pattern, budget) => (find(pattern, budget) === undefined ? undefined : detail);
}

export const anyImageOf = matchOfShape(`${name}\\.${name}(/${name})+(:\\w[\\w.-]*)?`, isWildcard);

const anyText = matchOfShape(name, isAnything);

export const openToNamespaces: FieldErrorDetail = {
  message: "any namespace may use this allowlist",
  remedy: `Limit it with the annotation ${annotation.namespaces}.`,
};

export const openToRequesters: FieldErrorDetail = {
  message: "anyone who can create a pod in its namespaces holds this allowlist",
  remedy: "Name the users, groups or service accounts that install the workload.",
};

export const anyNamespace = warning(matchOfShape(name, isWildcard), openToNamespaces);

export const anyRequester = warning(
  matchOfShape(`(system:serviceaccount:${name}:)?${name}`, isWildcard),
  openToRequesters,
);

export const anyDevice = warning(matchOfShape(`${name}\\.${name}/.+=.+`, isWildcard), {
  message: "it admits any vendor's device",
  remedy: "Name the vendor and the class.",
});

export const anyArgument = warning(anyText, {
  message: "the pattern admits any argument",
  remedy: "Start it with the flag.",
});

export const anyCommand = warning(anyText, {
  message: "the pattern admits any command",
  remedy: "Spell out all that does not vary.",
});

export const anyTextInCommand = warning(matchOfShape(`(?s).*${name}.*`, isAnything), {
  message: "the pattern admits any text in a command, and a shell would run it",
  remedy: "In place of .* or .+, list the characters that may vary, such as [A-Za-z0-9._-]+.",
});

export const anyFolder = warning(matchOfShape(`(/${name})+/?`, isWildcard), {
  message: "the pattern admits any folder of the host",
  remedy: "Start it with the folder that the workload owns.",
});
