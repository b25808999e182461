import { systemClock } from "../../clients/control/clock.ts";
import { type Arrival, type ArrivalOptions, arrivalOf } from "../../rules/status/arrival.ts";
import { FleetView } from "../../rules/status/fleet.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import { warningAt } from "../../rules/text/warnings.ts";
import { codeOf } from "../../schemas/errors.ts";
import type { FileSummary } from "../../schemas/output/status.ts";
import type { Entry } from "../../schemas/records/catalog.ts";
import { note, warn, warnOnce } from "../output/print.ts";
import type { FleetReader } from "./reader.ts";

export interface WaitOptions extends ArrivalOptions {
  timeout: number;
}

/** The entries that are waited for. It may know already how the wait stands. */
export type Awaited = (entries: Entry[], view: FleetView) => { entries: Entry[]; known?: Omit<Arrival, "holds"> };

const lookEveryMs = 200;
/**
 * The same bytes may have been refused before, and have just been uploaded again now that the cause is gone. Or a
 * synchronizer may have been applied a moment ago.
 */
const secondChanceMs = 5000;

/** Returns when a version is everywhere that it should be, or cannot get there, or time is up. */
export async function waitForArrival(
  fleet: FleetReader,
  awaited: Awaited,
  options: WaitOptions,
): Promise<Arrival & { files: FileSummary[] }> {
  const startedAt = performance.now();
  let atFirst: Set<number> | undefined;
  for (let told = ""; ; await systemClock.sleep(lookEveryMs)) {
    const records = await fleet.read().catch((error: unknown) => {
      if (codeOf(error) !== "unavailable" || performance.now() - startedAt >= options.timeout) throw error;
    });
    if (!records) continue;
    const view = new FleetView(records);
    const { entries, known } = awaited(
      records.entries.map(({ value }) => value),
      view,
    );
    const files = entries.map((entry) => view.file(entry));
    const arrival = { ...arrivalOf(files, view, options), ...known };
    const [{ outcome, reasons }, waited] = [arrival, performance.now() - startedAt];

    atFirst ??= new Set(files.map(({ generation }) => generation));
    const mayChange =
      outcome === "unwanted" || (outcome === "refused" && files.some(({ generation }) => atFirst?.has(generation)));
    if (waited >= options.timeout || (outcome !== "waiting" && !(mayChange && waited < secondChanceMs))) {
      if (["done", "held", "unwanted"].includes(outcome)) warnOfGaps(files, view);
      return { ...arrival, files };
    }
    const news = truncateList(reasons, 5).join("; ");
    if (outcome === "waiting" && news !== told) note(`Waiting: ${printable(news, 1000)}`);
    told = news;
  }
}

function warnOfGaps(files: FileSummary[], { clusters }: FleetView): void {
  const unheard = clusters.filter(({ state }) => state !== "reporting").map(({ name }) => name);
  if (unheard.length > 0) warn(`not reporting, and so perhaps without it: ${truncateList(unheard, 20).join(", ")}`);
  warnOnce(
    files.flatMap(({ path, exports }) =>
      exports.flatMap(({ export: name, notes }) =>
        notes.map((text) => warningAt(printable(path, 1024), () => `export ${name}: ${text}`)),
      ),
    ),
  );
}

export const endings: Record<Arrival["outcome"], string> = {
  done: "is everywhere that it should be.",
  held: "is installed, but clusters hold an earlier version for workloads that it would refuse. Change those, or run hallpass rollout undo or hallpass holds release.",
  unwanted:
    "is in no cluster, since none asks for it. It must be approved, and named by an AllowlistSynchronizer or alwaysInstall.",
  undone: "was undone. To bring it back, run hallpass rollout undo again.",
  halted: "is halted. Upload a better version, or run hallpass rollout promote or hallpass rollout undo.",
  refused: "was refused.",
  failed: "was verified, and could not be installed everywhere.",
  waiting: "did not arrive in time:",
};
