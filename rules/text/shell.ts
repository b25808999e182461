import { printable } from "./printable.ts";

/** A file's name as one word of a command that the reader may paste into a shell. */
export function shellWord(name: string): string {
  const word = printable(name.startsWith("-") && name !== "-" ? `./${name}` : name, 1024);
  return /^[\w./:=@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
