// kubectl cuts a file at each line that starts with `---` before it parses any YAML, and its idea of a line and of a
// separator is not YAML's. A separator with nothing above it is not cut out, but passed to the parser with what follows.

import { lineAt } from "./decode.ts";
import { UnreadableFile } from "./problems.ts";

/** Tidy text, with kubectl's separators as YAML writes them, line for line. */
export function standardYaml(text: string): string {
  return text.replace(/(^|\n)(---[^\n]*)/g, (written, feed: string, line: string, offset: number) => {
    if (kubectlSeparator.test(line)) return feed + line.replace(/^---\s*/, "--- ").trimEnd();
    // `--- {a: 1}` is sound YAML, of which kubectl sends nothing.
    if (yamlSeparator.test(line)) return written;
    throw new UnreadableFile({
      line: lineAt(text, offset + feed.length),
      message: "text follows --- on its line",
      remedy: "Put --- on a line of its own, or indent it if it is part of a value.",
    });
  });
}

/** Refuses a file that kubectl could cut elsewhere than `standardYaml` does. */
export function refuseOtherCuts(verbatim: string): void {
  const cutter = new Cutter(verbatim);
  for (const found of verbatim.matchAll(/^(?:---|\ufeff).*/gm)) cutter.follow(found[0], found.index);
}

const yamlSeparator = /^---([ \t]|$)/;
const kubectlSeparator = /^---\p{White_Space}*(#|$)/u;
const separatorToBoth = /^---([ \t]+#|[ \t]*$)/;
/** Read as a key and a value, such a line could take in the lines below it. */
const opensValue = /:[ \t]+["'[{&!]/;

/** Follows kubectl through the lines that start with `---` or a byte-order mark. */
class Cutter {
  readonly #text: string;
  /** After a first object of JSON, kubectl starts afresh, and so its cuts are not known. */
  readonly #mayOpenWithJson: boolean;
  /** Where the text that kubectl is gathering starts. */
  #lastCut = 0;
  #belowSeparator = 0;

  constructor(text: string) {
    this.#text = text;
    this.#mayOpenWithJson = /^\s*\{/.test(text);
  }

  follow(written: string, offset: number): void {
    const line = written.replace(/^\ufeff+/, "");
    const marks = written.length - line.length;
    if (marks > 0 && !this.#isHarmlessMark(line, marks, offset))
      this.#refuse(offset, "the line starts with U+FEFF, an invisible byte-order mark", "Remove it.");
    if (!line.startsWith("---")) return;

    const isFirst = offset === this.#lastCut;
    const isCut = !isFirst && marks === 0 && this.#text[offset - 1] === "\n";
    const end = offset + written.length;
    this.#belowSeparator = end + (this.#text.startsWith("\r\n", end) ? 2 : 1);
    if (this.#text[offset - 1] === "\n" && this.#text[end] === "\r") this.#passCarriageReturns(end);
    if (isCut) this.#lastCut = this.#belowSeparator;
    if (!kubectlSeparator.test(line)) return;

    const isSurelyCut = isCut && !this.#mayOpenWithJson;
    if (!separatorToBoth.test(line) && !isSurelyCut && (opensValue.test(line) || !(isFirst || isCut)))
      this.#refuse(offset, "kubectl may read this separator as a key", "Put a plain space after ---.");
  }

  /** kubectl drops one mark after a cut. Any other starts a key, which at the top of a document can hide nothing if it is one of these. */
  #isHarmlessMark(line: string, marks: number, offset: number): boolean {
    if (marks === 1 && offset === this.#lastCut && !this.#mayOpenWithJson) return true;
    if (separatorToBoth.test(line)) return true;
    return (
      offset === this.#belowSeparator &&
      /^(apiVersion:|kind:|#|$)/.test(line) &&
      !(line.startsWith("#") && opensValue.test(line))
    );
  }

  /** A line ends only at a line feed, so kubectl drops all that comes before the next one. */
  #passCarriageReturns(end: number): void {
    const feed = this.#text.indexOf("\n", end);
    this.#belowSeparator = feed < 0 ? this.#text.length : feed + 1;
    if (this.#text.slice(end, this.#belowSeparator).trim() !== "")
      this.#refuse(end, "the separator ends in a carriage return alone", "Save the file with LF or CRLF line endings.");
  }

  #refuse(offset: number, message: string, remedy: string): never {
    throw new UnreadableFile({ line: lineAt(this.#text, offset), message, remedy });
  }
}
