import { lineAt } from "./decode.ts";
import { UnreadableFile } from "./problems.ts";
import { refuseOtherCuts } from "./separators.ts";

/** Refuses YAML that kubectl would read differently, where that shows before it is parsed. */
export function refuseAmbiguousText(verbatim: string): void {
  refuseHiddenLineBreaks(verbatim);
  refuseLostLastLine(verbatim);
  refuseRedefinedTags(verbatim);
  refuseOtherCuts(verbatim);
}

/** kubectl ends a line at these characters and editors do not, so they can hide a field inside a comment. */
function refuseHiddenLineBreaks(text: string): void {
  const found = /[\u0085\u2028\u2029]/.exec(text);
  if (!found) return;
  const code = found[0].charCodeAt(0).toString(16).padStart(4, "0");
  throw new UnreadableFile({
    line: lineAt(text, found.index),
    message: `the line holds U+${code}, an invisible line break`,
    remedy: `Remove it, or write it as \\u${code} inside double quotes.`,
  });
}

const kubectlBufferBytes = 4096;

/** kubectl loses a last line that has no line break, if it ends just as its buffer is full. */
function refuseLostLastLine(text: string): void {
  const line = text.slice(text.lastIndexOf("\n") + 1);
  // Without an only line kubectl sends nothing, and without a comment it sends the same.
  if (line === text || /^(#.*)?$/.test(line) || Buffer.byteLength(line) % kubectlBufferBytes !== 0) return;
  throw new UnreadableFile({
    line: lineAt(text, text.length),
    message: `kubectl would drop this last line, since its length is a multiple of ${kubectlBufferBytes} bytes`,
    remedy: "End the file with a line break.",
  });
}

/** kubectl cuts a directive off from the document below it, and has no tag that stands for none. */
function refuseRedefinedTags(text: string): void {
  const found = /^%TAG[ \t]+!!?[ \t]|!<(\?|%3[fF])>/m.exec(text);
  if (!found) return;
  const message = "kubectl does not give tags the meaning that this line does";
  throw new UnreadableFile({
    line: lineAt(text, found.index),
    message,
    remedy: `Remove the ${found[0].startsWith("%") ? "directive" : "tag"}.`,
  });
}
