import { type Controller, runController } from "../../../clients/control/controller.ts";
import { whileLeading } from "../../../clients/kubernetes/election.ts";
import type { Ports } from "./ports.ts";
import type { Reporter } from "./sender.ts";

/** Given its ports, a row is a controller, a reporter, a server that runs until the signal aborts, or not wanted. */
export type Row<P> = ((ports: P) => Controller | Reporter | Promise<void> | undefined) | LeaderRows<P>;

/** They run only in the replica that holds the Lease, and start afresh with each term. */
interface LeaderRows<P> {
  lease: string;
  rows: readonly Row<P>[];
}

/** Runs rows side by side. One that cannot go on stops the process, and its error is thrown once the rest have stopped. */
export async function runRows<P extends Ports>(rows: readonly Row<P>[], ports: P): Promise<void> {
  const failures: unknown[] = [];
  async function run(row: Row<P>): Promise<Pick<Controller, "finalize"> | undefined> {
    try {
      const it = typeof row === "function" ? row(ports) : runAsLeader(row, ports);
      if (!it || it instanceof Promise) return void (await it);
      if ("collect" in it) return await ports.sender?.run(it, ports);
      await runController(it, ports);
      return it;
    } catch (error) {
      failures.push(error);
      ports.shutDown();
      return undefined;
    }
  }
  const stopped = await Promise.all(rows.map(run));
  await Promise.all(stopped.map((it) => it?.finalize?.()));
  if (failures.length > 0) throw failures[0];
}

/** Rows that share some further ports, such as a role's caches. They do not run if `extend` gives nothing. */
export function using<P, Q extends Ports>(
  extend: (ports: P) => Q | undefined,
  rows: readonly Row<NoInfer<Q>>[],
): Row<P> {
  return (ports) => {
    const extended = extend(ports);
    return extended && runRows(rows, extended);
  };
}

function runAsLeader<P extends Ports>({ lease, rows }: LeaderRows<P>, ports: P): Promise<void> {
  const { namespace, intervals } = ports.config;
  const election = { ...ports, namespace, name: lease, leaseMs: intervals.lease };
  return whileLeading(election, (signal) => runRows(rows, { ...ports, signal }));
}
