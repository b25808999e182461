import { fileId } from "../../rules/catalog/paths.ts";
import { describeSample, holdReasons } from "../../rules/sync/hold-reports.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import type { HoldStatus, RolloutStatus } from "../../schemas/output/rollout.ts";
import { toTheSecond } from "../../schemas/time.ts";
import { table } from "../output/table.ts";

export function shortHash(sha256: string | null | undefined): string {
  return `sha256:${sha256?.slice(0, 12)}`;
}

/** Where a rollout stands, and then the clusters that keep it there. */
export function describeRollout(rollout: RolloutStatus): string[] {
  const { objections, waitingFor, state } = rollout;
  const lines = (items: RolloutStatus["objections"], verb: string) =>
    truncateList(
      items.map(({ cluster, why }) => `${cluster}${verb}: ${printable(why, 1000)}`),
      10,
    );
  const lagging = state === "progressing" && objections.length === 0 ? waitingFor : [];
  return [summaryOf(rollout), ...lines(objections, " objects"), ...lines(lagging, "")];
}

function summaryOf({ state, sha256, wave, waves, by, reason, bakeEndsAt, objections }: RolloutStatus): string {
  const [version, where] = [shortHash(sha256), `in wave ${wave} of ${waves.length}`];
  const why = reason && objections.length === 0 ? `: ${printable(reason, 1000)}` : ".";
  const author = by === null ? "." : `, by ${printable(by)}${why}`;
  switch (state) {
    case "progressing":
      return `${version} is rolling out ${where}.`;
    case "baking":
      return `${version} is baking ${where}${bakeEndsAt ? `, until ${toTheSecond(bakeEndsAt)}` : ""}.`;
    case "paused":
      return `${version} is ${where}, and waits for hallpass rollout promote.`;
    case "halted":
      return `${version} is halted ${where}${author}`;
    case "undone":
      return `${version} is still in the bucket, and was undone${author}`;
  }
}

export function describeWaves({ waves }: RolloutStatus): string[] {
  const rows = waves.map(({ groups, clusters, updated }, at) => ({
    cells: [String(at + 1), groups.join(", ") || "(the rest)", `${updated}/${clusters}`],
  }));
  return rows.length > 0 ? table(["WAVE", "GROUPS", "UPDATED"], rows) : [];
}

export function describeHolds(holds: readonly HoldStatus[], most = Number.POSITIVE_INFINITY): string[] {
  const rows = holds.slice(0, most).map(({ cluster, silent, allowlists, until, cause, workloads, ...file }) => ({
    cells: [
      `${cluster}${silent ? " (silent)" : ""}`,
      fileId(file),
      truncateList(allowlists, 3).join(", ") || "-",
      toTheSecond(until),
      holdReasons[cause],
    ],
    notes: workloads
      ? workloads.count > 0
        ? [`For ${describeSample(workloads, 10)}`]
        : []
      : ["Its workloads are not known."],
  }));
  return [
    ...table(["CLUSTER", "HELD FILE", "ALLOWLISTS", "UNTIL", "WHY"], rows),
    ...(holds.length > most ? [`And ${holds.length - most} more. To see all: hallpass holds list`] : []),
  ];
}
