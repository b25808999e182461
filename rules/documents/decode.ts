import { UnreadableFile } from "./problems.ts";

/** By the first two bytes, as hex. `TextDecoder` itself drops the mark. */
const encodingsByMark: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

export function decodeText(bytes: Uint8Array): string {
  return tidy(decodeVerbatim(bytes));
}

/** Makes every line end in `\n`. Files joined with `cat` keep their marks, which are dropped. */
export function tidy(verbatim: string): string {
  return withLineFeeds(verbatim).replace(/(^|\n)\ufeff+/g, "$1");
}

/** Decodes UTF-8, or UTF-16 that has a byte-order mark. */
export function decodeVerbatim(bytes: Uint8Array): string {
  const encoding = encodingsByMark[Buffer.from(bytes.subarray(0, 2)).toString("hex")] ?? "utf-8";
  const decode = (fatal: boolean) => new TextDecoder(encoding, { fatal }).decode(bytes);
  const remedy = "Save the file as UTF-8.";
  // Such bytes can be valid UTF-8, and would then fail later for a reason that nobody could see.
  if (encoding === "utf-8" && bytes.subarray(0, 2).includes(0))
    throw new UnreadableFile({ message: "the text has zero bytes, like UTF-16 without a byte-order mark", remedy });
  try {
    return decode(true);
  } catch {
    const lossy = decode(false);
    const line = lineAt(lossy, lossy.indexOf("\ufffd"));
    throw new UnreadableFile({ line, message: `the text is not valid ${encoding.toUpperCase()}`, remedy });
  }
}

export function lineAt(text: string, offset: number): number {
  const before = withLineFeeds(text.slice(0, offset));
  let line = 1;
  for (let at = before.indexOf("\n"); at >= 0; at = before.indexOf("\n", at + 1)) line++;
  return line;
}

/** A file that was converted to CRLF twice has `\r\r\n`, which kubectl takes for one line break. */
export function withLineFeeds(text: string): string {
  return text.replace(/\r\r?\n|\r/g, "\n");
}
