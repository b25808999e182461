import type { HallpassEvent } from "../../schemas/events.ts";
import { formatProblem } from "../documents/problems.ts";
import { fileId } from "../sync/paths.ts";
import { abridged, counted } from "../text/printable.ts";
import { describeWorkload } from "../workload/workload.ts";

/** What happened, in one line. */
export function describeEvent({ type, data }: HallpassEvent): string {
  switch (type) {
    case "io.hallpass.verified.v1":
      return `${fileId(data)}: ${data.signedBy ? "signed, " : ""}${counted(data.images.length, "verified digest")}, ${counted(data.warnings.length, "warning")}`;
    case "io.hallpass.refused.v1":
      return abridged(
        data.problems.map((problem) => formatProblem(fileId(data), problem)),
        1,
      ).join(" ");
    case "io.hallpass.published.v1":
      return `${fileId(data)}: generation ${data.generation}, with ${data.allowlists.join(", ")}`;
    case "io.hallpass.removed.v1":
      return `${fileId(data)}: ${data.reason}, with ${data.allowlists.join(", ")}`;
    case "io.hallpass.expiring.v1":
      return `${fileId(data)}: ${data.allowlist} expires at ${data.expiresAt}`;
    case "io.hallpass.installed.v1":
      return `${data.cluster}: ${fileId(data)}, generation ${data.generation}`;
    case "io.hallpass.admitted.v1":
      return `${data.cluster}: ${describeWorkload(data.workload)}, by ${data.allowlist}`;
    case "io.hallpass.static.v1":
      return `${data.cluster}: ${describeWorkload(data.workload)} needs ${data.needs.join(", ")}, and its node runs it regardless`;
    case "io.hallpass.connection.v1":
      return `${data.cluster}: ${data.action} by ${data.user} on ${describeWorkload(data.workload)} is ${data.permitted ? "permitted" : `against no-connect (${data.mode})`}`;
    case "io.hallpass.denied.v1":
      return `${data.cluster}: ${describeWorkload(data.workload)} needs ${data.needs.join(", ")}${data.mode === "enforce" ? "" : ` (not blocked: ${data.mode})`}`;
  }
}

/** The allowlists that an event names. */
export function allowlistsOf({ data }: HallpassEvent): string[] {
  if ("allowlists" in data) return data.allowlists;
  if ("allowlist" in data) return [data.allowlist];
  return "closest" in data && data.closest ? [data.closest] : [];
}
