import { type Instruction, onlyCharacter, ops } from "./program.ts";

/** Those of `characters` that an instruction reads. */
export function takenBy(instruction: Instruction, characters: string): string {
  if (instruction.op < ops.firstRune) return "";
  if (instruction.op !== ops.oneRune)
    return [...characters].filter((it) => instruction.matchRune(it.charCodeAt(0))).join("");
  const only = onlyCharacter(instruction);
  return characters.includes(only) ? only : "";
}

/** Whether it reads most letters, so that whoever writes the text chooses which. */
export function isWildcard(instruction: Instruction): boolean {
  return takenBy(instruction, "abcdefghijklmnopqrstuvwxyz").length > 13;
}

/** Whether it reads most punctuation, as a dot does, and a class that only says what it leaves out. */
export function isUnlisted(instruction: Instruction): boolean {
  return takenBy(instruction, "!\"#$%&'()*;<>?[\\]^`{|}").length > 11;
}

/** Whether it reads nearly anything. */
export function isAnything(instruction: Instruction): boolean {
  return isWildcard(instruction) && isUnlisted(instruction);
}
