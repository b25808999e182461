import { isDeepStrictEqual } from "node:util";
import { decodeText } from "./decode.ts";
import { withoutUnset } from "./values.ts";
import { editDocuments, valuesIn, writeDocuments } from "./write.ts";

/** Gives one top-level field a new value, and leaves every other line as it is. Nothing, if the layout does not allow it. */
export function editField(original: Uint8Array, key: string, value: unknown): string | undefined {
  const text = decodeText(original);
  const newline = original.includes(0x0d) ? "\r\n" : "\n";
  const lines = text.replace(/\n$/, "").split("\n");
  const found = lines.findIndex((line) => line.startsWith(`${key}:`));
  const start = found < 0 ? lines.length : found;
  const next = lines.findIndex((line, at) => at > start && /^([^\s#-]|---)/.test(line));
  const end = lines.slice(0, next < 0 ? undefined : next).findLastIndex((line) => !/^(#|\s*$)/.test(line)) + 1;

  const block =
    found < 0
      ? writeDocuments([{ [key]: value }])
      : editDocuments(Buffer.from(`${lines.slice(start, end).join("\n")}\n`), [{ [key]: value }]);
  if (block === undefined) return undefined;
  const edited =
    lines.toSpliced(start, Math.max(0, end - start), ...block.trimEnd().split("\n")).join(newline) + newline;
  const [before] = valuesIn(text);
  return isDeepStrictEqual(valuesIn(edited), [withoutUnset({ ...Object(before), [key]: value })]) ? edited : undefined;
}
