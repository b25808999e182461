import { UnreadableFile } from "./problems.ts";

/** Decodes UTF-8 or UTF-16, with or without a byte-order mark, and makes every line end in `\n`. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes);
  try {
    return tidy(new TextDecoder(encoding, { fatal: true }).decode(bytes));
  } catch {
    const lossy = tidy(new TextDecoder(encoding).decode(bytes));
    throw new UnreadableFile({
      line: lineAt(lossy, lossy.indexOf("\ufffd")),
      message: `the text is not valid ${encoding.toUpperCase()}`,
      remedy: "Save the file as UTF-8.",
    });
  }
}

export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at >= 0 && at < offset; at = text.indexOf("\n", at + 1)) line++;
  return line;
}

/** Without a mark, a document starts with an ASCII character, so a zero byte gives UTF-16 away. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return "utf-16be";
  return "utf-8";
}

/** Files joined with `cat` keep their marks, each at the start of a line. */
function tidy(text: string): string {
  return text.replace(/\r\n?/g, "\n").replace(/(^|\n)\ufeff+/g, "$1");
}
