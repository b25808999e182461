import { gunzipSync, gzipSync } from "node:zlib";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { MiB } from "../../schemas/limits.ts";
import { decodeText } from "../documents/decode.ts";
import { printable } from "../text/printable.ts";

/** An object is written with about a quarter of this. */
export const mostObjectBytes = 32 * MiB;

export function packLines(events: readonly unknown[]): Uint8Array {
  return gzipSync(events.map((event) => `${JSON.stringify(event)}\n`).join(""));
}

/** It also reads an object that a tool has unzipped, or saved again with other line endings. */
export function unpackLines(path: string, bytes: Uint8Array): unknown[] {
  try {
    const plain = bytes[0] === 0x1f ? gunzipSync(bytes, { maxOutputLength: mostObjectBytes }) : bytes;
    const lines = decodeText(plain)
      .split(/[\r\n]+/)
      .filter((line) => line.trim() !== "");
    if (lines.length === 0) throw new Error("it is empty");
    return lines.map((line) => JSON.parse(line));
  } catch (cause) {
    const message = `${printable(path, 1024)} in the archive is not gzipped JSON lines (${printable(messageOf(cause), 100)}). Restore it from an earlier version.`;
    throw new HallpassError("invalid", message, { cause });
  }
}
