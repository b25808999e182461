import { jsonOrNothing } from "../../../clients/json.ts";

const key = Buffer.from(',"managedFields":[');
const [quote, backslash, open, close] = Buffer.from('"\\[]');

/**
 * Parses a review, without its lists of managed fields. Nothing reads those, and they are half of a pod's bytes and most
 * of its keys. In JSON a quote inside a string has a backslash before it, so the text that is looked for can only be a key.
 */
export function parseReview(body: Buffer): unknown {
  let [text, kept] = ["", 0];
  for (let found = body.indexOf(key); found >= 0; found = body.indexOf(key, kept)) {
    text += body.toString("utf8", kept, found);
    kept = endOfList(body, found + key.length);
  }
  return jsonOrNothing(text + body.toString("utf8", kept));
}

function endOfList(body: Buffer, start: number): number {
  let at = start;
  for (let depth = 1; depth > 0 && at < body.length; at++) {
    const byte = body[at];
    if (byte === open) depth++;
    else if (byte === close) depth--;
    else if (byte === quote) {
      for (at++; at < body.length && body[at] !== quote; at++) if (body[at] === backslash) at++;
    }
  }
  return at;
}
