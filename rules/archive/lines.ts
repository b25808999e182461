import { gunzipSync, gzipSync } from "node:zlib";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { MiB } from "../../schemas/limits.ts";
import { batchType } from "../../schemas/records/runtime-batch.ts";
import { decodeText } from "../documents/decode.ts";
import { UnreadableFile } from "../documents/problems.ts";
import { printable } from "../text/printable.ts";

/** An object is written with about a quarter of this. */
export const maxObjectBytes = 32 * MiB;

export function packLines(lines: readonly string[]): Uint8Array {
  return gzipSync(`${lines.join("\n")}\n`, { level: 3 });
}

/** An event, of which a batch has only its head. Parsing a batch's rows would be most of a busy worker's work. */
export function parseHead(line: string): unknown {
  const head = line.slice(0, Math.max(0, line.indexOf(',"data":')));
  return JSON.parse(head.includes(`"type":"${batchType}"`) && line.endsWith("}") ? `${head}}` : line);
}

/** It also reads an object that a tool has unzipped, or saved again with other line endings. */
export function unpackLines(path: string, bytes: Uint8Array, parse: (line: string) => unknown = JSON.parse): unknown[] {
  try {
    const plain = bytes[0] === 0x1f ? gunzipSync(bytes, { maxOutputLength: maxObjectBytes }) : bytes;
    const lines = decodeText(plain)
      .split("\n")
      .filter((line) => line.trim() !== "");
    if (lines.length === 0) throw new Error("it is empty");
    return lines.map((line) => parse(line));
  } catch (cause) {
    const reason = cause instanceof UnreadableFile ? cause.problem.message : messageOf(cause);
    const message = `${printable(path, 1024)} in the archive is not gzipped JSON lines (${printable(reason, 100)}). Restore it from an earlier version.`;
    throw new HallpassError("invalid", message, { cause });
  }
}
