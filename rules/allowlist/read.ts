import { workloadAllowlist } from "../../schemas/documents/allowlist.ts";
import { type Validation, validate } from "../documents/validate.ts";
import { compileAllowlist } from "./compile.ts";
import type { Allowlist } from "./compiled.ts";
import { authoredMetadata } from "./metadata.ts";
import type { Patterns } from "./patterns.ts";

export function readAllowlist(value: unknown, patterns?: Patterns): Validation<Allowlist> {
  const parsed = validate(workloadAllowlist, value);
  if (parsed.fieldErrors) return parsed;
  return compileAllowlist({ ...parsed.value, metadata: authoredMetadata(parsed.value.metadata) }, patterns);
}
