import { systemClock } from "../../clients/control/clock.ts";
import { FleetView } from "../../rules/status/fleet.ts";
import { type Rollout, rolloutOf } from "../../rules/status/rollout.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import { codeOf } from "../../schemas/errors.ts";
import type { FileSummary } from "../../schemas/output/status.ts";
import { note, warn } from "../output/print.ts";
import type { VersionTest } from "./awaited.ts";
import type { FleetReader } from "./reader.ts";

export interface WaitOptions {
  timeout: number;
  skipSilent?: boolean;
}

const lookEveryMs = 200;
/** The same bytes may have been refused before, and have just been uploaded again now that the cause is gone. */
const secondChanceMs = 5000;

/** Returns when a version is everywhere that it should be, or cannot get there, or time is up. */
export async function waitForRollout(
  fleet: FleetReader,
  isAwaited: VersionTest,
  options: WaitOptions,
): Promise<Rollout & { files: FileSummary[] }> {
  const startedAt = performance.now();
  let atFirst: Set<number> | undefined;
  for (let told = ""; ; await systemClock.sleep(lookEveryMs)) {
    const records = await fleet.read().catch((error: unknown) => {
      if (codeOf(error) !== "unavailable" || performance.now() - startedAt >= options.timeout) throw error;
    });
    if (!records) continue;
    const view = new FleetView(records);
    const files = records.entries.flatMap(({ value: entry }) => {
      const upload = (entry.refusal ?? entry.content)?.upload;
      return upload && isAwaited(entry, upload) ? view.file(entry) : [];
    });
    const delay = files.length === 0 && view.delays.find((it) => isAwaited(it, it.upload));
    const rollout: Rollout = delay ? { outcome: "waiting", reasons: [delay.error] } : rolloutOf(files, view, options);
    const waited = performance.now() - startedAt;

    atFirst ??= new Set(files.map(({ generation }) => generation));
    const mayBeOld = rollout.outcome === "refused" && files.some(({ generation }) => atFirst?.has(generation));
    if (waited >= options.timeout || (rollout.outcome !== "waiting" && !(mayBeOld && waited < secondChanceMs))) {
      if (rollout.outcome === "done") warnOfGaps(files, view);
      return { ...rollout, files };
    }
    const news = truncateList(rollout.reasons, 5).join("; ");
    if (rollout.outcome === "waiting" && news !== told) note(`Waiting: ${printable(news, 1000)}`);
    told = news;
  }
}

function warnOfGaps(files: FileSummary[], { clusters }: FleetView): void {
  const unheard = clusters.filter(({ state }) => state !== "reporting").map(({ name }) => name);
  if (unheard.length > 0) warn(`not reporting, and so perhaps without it: ${truncateList(unheard, 20).join(", ")}`);
  const exports = files.flatMap((file) => file.exports);
  for (const { export: name, notes } of exports) for (const text of notes) warn(`export ${name}: ${text}`);
  if (files.every((file) => file.clusters.length === 0) && exports.every(({ state }) => state === "skipped")) {
    warn("no cluster asks for this file. It must be approved, and named by an AllowlistSynchronizer or alwaysInstall");
  }
}
