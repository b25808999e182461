import { limits } from "../../schemas/limits.ts";
import type { Content, Entry } from "../../schemas/records/catalog.ts";
import type { AllowlistChange } from "../../schemas/records/changes.ts";
import { eachVersionOf, versionsIn } from "../catalog/candidates.ts";
import { inBatches, jsonBytes } from "../collections/lists.ts";
import { reasonText } from "../diff/reasons.ts";
import { diffSets, type NamedDiff, type Placed } from "../diff/sets.ts";
import { allowlistNames, compileEntry } from "../sync/content.ts";

/** The version that an entry publishes, if it is new for an upload that passed or for an undo. */
export function publishedIn(entry: Entry): Content | undefined {
  const step = entry.step?.generation === entry.generation ? entry.step : undefined;
  return (step ? step.action === "undone" : !entry.refusal) ? versionsIn(entry).at(-1) : undefined;
}

/**
 * An entry with the verdict on the version that it publishes, so that its events follow from it alone. During a rollout
 * some wave has each of the versions before, and the gravest verdict counts.
 */
export function withChanges(entry: Entry, previous: Entry | undefined): Entry {
  const content = publishedIn(entry);
  const before = previous && content ? eachVersionOf(previous).flatMap(allowlistsIn) : [];
  const diffs = diffSets(before, allowlistsIn({ ...entry, content }));
  const [gravest] = diffs;
  return {
    ...entry,
    diff: gravest && { generation: entry.generation, change: gravest.change, changes: fitted(diffs) },
  };
}

function allowlistsIn(version: Entry): Placed[] {
  const { allowlists } = allowlistNames(version).length > 0 ? compileEntry(version) : { allowlists: [] };
  return allowlists.map((allowlist) => ({ allowlist, file: version.path, path: version.path }));
}

const omission = "More reasons did not fit. Run hallpass diff to see all.";

/** The gravest come first, so it is the least that are left out. */
function fitted(diffs: readonly NamedDiff[]): AllowlistChange[] {
  const sizeOf = ({ name, change }: NamedDiff) => jsonBytes({ name, change, reasons: [omission] });
  const [named = []] = inBatches(diffs, sizeOf, limits.diffBytes);
  let room = named.reduce((left, it) => left - sizeOf(it), limits.diffBytes);
  return named.map(({ name, change, reasons }) => {
    const kept: string[] = [];
    for (const text of reasons.map(reasonText)) {
      if (jsonBytes(text) > room) return { name, change, reasons: [...kept, omission] };
      room -= jsonBytes(text);
      kept.push(text);
    }
    return { name, change, reasons: kept };
  });
}
