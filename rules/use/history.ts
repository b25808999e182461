import type { Access, NamedRun, NodeUse, Totals, UseHistory, UseReport } from "../../schemas/records/use.ts";
import { maxMountsInPod, maxNodesNamed, useRepeatMs } from "../../schemas/records/use.ts";
import { unique } from "../text/order.ts";

export function noTotals(): Totals {
  return {
    capabilities: {},
    probed: {},
    mounts: {},
    elsewhere: { reads: 0, writes: 0 },
    devices: 0,
    mountings: 0,
    kernelSettings: 0,
  };
}

/** Figure by figure. A figure that only one of them has counts as 0 in the other. */
export function combineTotals(a: Totals, b: Totals, by: (a: number, b: number) => number): Totals {
  const access = (one?: Access, other?: Access) => ({
    reads: by(one?.reads ?? 0, other?.reads ?? 0),
    writes: by(one?.writes ?? 0, other?.writes ?? 0),
  });
  function byKey<T>(
    one: Record<string, T>,
    other: Record<string, T>,
    join: (one?: T, other?: T) => T,
  ): Record<string, T> {
    const [first, second] = [new Map(Object.entries(one)), new Map(Object.entries(other))];
    const keys = unique([...first.keys(), ...second.keys()]).sort();
    return Object.fromEntries(keys.map((key) => [key, join(first.get(key), second.get(key))]));
  }
  const number = (one = 0, other = 0) => by(one, other);
  return {
    capabilities: byKey(a.capabilities, b.capabilities, number),
    probed: byKey(a.probed, b.probed, number),
    mounts: byKey(a.mounts, b.mounts, access),
    elsewhere: access(a.elsewhere, b.elsewhere),
    devices: by(a.devices, b.devices),
    mountings: by(a.mountings, b.mountings),
    kernelSettings: by(a.kernelSettings, b.kernelSettings),
  };
}

/** Which figures are above 0. A change in that is news, where a higher count is not. */
export function fingerprintOfTotals(totals: Totals): string {
  return JSON.stringify(combineTotals(totals, noTotals(), (count) => Math.sign(count)));
}

/** A history with one more report of a run. The order of reports, and any repeat, changes none of its totals. */
export function withRun(
  history: UseHistory | undefined,
  run: NamedRun,
  { cluster, node, at, lacks, heardAt }: UseReport & { heardAt: number },
): UseHistory {
  const { workload, container, allowlists } = run;
  const watchedMs = Math.max(0, at - run.since);
  const whole = (["capabilities", "mounts"] as const).filter(
    (it) => history?.whole.includes(it) || (run.isFromStart && !lacks[it]),
  );
  const totals = combineTotals(history?.totals ?? noTotals(), run.totals, Math.max);
  const firstOf = <T>(record: Record<string, T>, max: number) =>
    Object.fromEntries(Object.entries(record).slice(0, max));
  return {
    cluster,
    workload,
    container,
    allowlists: unique([...allowlists, ...(history?.allowlists ?? [])])
      .slice(0, 10)
      .sort(),
    totals: {
      ...totals,
      capabilities: firstOf(totals.capabilities, 64),
      probed: firstOf(totals.probed, 64),
      mounts: firstOf(totals.mounts, maxMountsInPod),
    },
    from: Math.min(history?.from ?? heardAt, heardAt - watchedMs),
    until: Math.max(history?.until ?? 0, heardAt),
    longestMs: Math.max(history?.longestMs ?? 0, watchedMs),
    nodes: unique([...(history?.nodes ?? []), node]).slice(0, maxNodesNamed),
    whole,
  };
}

/** Thousands of nodes may report one workload, and most have nothing to add. */
export function isWorthStoring(next: UseHistory, stored: UseHistory | undefined): boolean {
  const fingerprint = ({ totals, nodes, whole, allowlists }: UseHistory) =>
    JSON.stringify([fingerprintOfTotals(totals), nodes, whole, allowlists]);
  return (
    !stored ||
    next.until > stored.until + useRepeatMs ||
    next.longestMs > 2 * stored.longestMs ||
    fingerprint(next) !== fingerprint(stored)
  );
}

/** A node that has missed this many repeats no longer says what is running. */
export function isCurrentUse({ heardAt }: NodeUse, now: number): boolean {
  return now < heardAt + 3 * useRepeatMs;
}
