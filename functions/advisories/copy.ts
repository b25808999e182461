import type { IndexedAdvisory } from "../../rules/advisories/advisories.ts";
import { unpackCopy } from "../../rules/advisories/copy.ts";
import { stalenessOf } from "../../rules/advisories/refresh.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { records } from "../../schemas/nats/records.ts";
import { type AdvisoryRefresh, exportedEcosystems, type GoodCopy } from "../../schemas/records/advisories.ts";
import type { ReadState } from "../runtime/records.ts";
import { readerVersion } from "./unpack.ts";

export interface Copy {
  parts: string[];
  /** Why it may lack recent advisories. */
  staleness: string | undefined;
}

/** The last good copy of each ecosystem's export, if the configuration asks for them. */
export async function readCopies(config: PipelineConfig, read: ReadState, now: () => number): Promise<Copy[]> {
  const everyMs = config.advisories?.refreshEvery;
  if (!everyMs) return [];
  const copies: Copy[] = [];
  for (const ecosystem of exportedEcosystems) {
    const { refresh, parts } = await readCopy(ecosystem, read);
    copies.push({ parts, staleness: stalenessOf(refresh, everyMs + config.reconcileEvery, now()) });
  }
  return copies;
}

/** Without a copy an ecosystem's programs are unknown, so that is an error. */
async function readCopy(
  ecosystem: string,
  read: ReadState,
  mayRetry = true,
): Promise<{ refresh: AdvisoryRefresh; parts: string[] }> {
  const refresh = await read(records.advisoryRefresh, { ecosystem });
  const parts = refresh?.copy && (await readParts(ecosystem, refresh.copy, read));
  if (refresh && parts) return { refresh, parts };
  // A refresh may have replaced it between the two reads.
  if (refresh?.copy && mayRetry) return readCopy(ecosystem, read, false);
  const reason = refresh?.error ?? "no download has finished. Wait for refresh-advisories, or check its log.";
  throw new HallpassError("unavailable", `the pipeline has no copy of OSV's export for ${ecosystem}: ${reason}`);
}

/** Nothing, if any is missing. */
export async function readParts(ecosystem: string, copy: GoodCopy, read: ReadState): Promise<string[] | undefined> {
  const parts = await Promise.all(partIdsOf(ecosystem, copy).map((id) => read(records.advisoryPart, id)));
  return parts.every((part) => part !== undefined) ? parts.map(({ data }) => data) : undefined;
}

export function partIdsOf(ecosystem: string, { hash, parts }: GoodCopy) {
  return Array.from({ length: parts }, (_, part) => ({ ecosystem, hash, part }));
}

export function advisoriesInCopies(copies: Copy[]): IndexedAdvisory[] {
  return copies.flatMap(({ parts }) => unpackCopy(parts, readerVersion()));
}
