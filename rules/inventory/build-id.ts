import type { Build } from "../../schemas/build.ts";
import { sha256 } from "../catalog/keys.ts";
import { canonicalJson } from "../documents/values.ts";

/** Each reader works it out afresh, so no node can put its own facts under another build's id. */
export function idOfBuild(build: Build): string {
  return sha256(canonicalJson(build));
}
