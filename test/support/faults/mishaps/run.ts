import { messageOf } from "../../../../schemas/errors.ts";
import { becomes } from "./checks.ts";
import { commandMishaps } from "./commands.ts";
import { type Fleet, podOf, startFleet } from "./fleet.ts";
import { lostPasses, swappedFolder } from "./lost-passes.ts";
import type { Mishap } from "./mishap.ts";
import { natsMishaps } from "./nats.ts";
import { Witness } from "./witness.ts";
import { workerMishaps } from "./workers.ts";

export interface Outcome {
  name: string;
  /** Why it is wrong. */
  problems: string[];
  /** From the mistake until the outcome was right, if it became so. */
  ms?: number;
  remark?: string;
  /** How many the controllers made for the witness. */
  pods: number;
  refusals: string[];
}

interface Options {
  /** The source's, in place of the default. */
  hold?: string;
  /** Only the mishaps that have this in their names. */
  only?: string;
  onOutcome?(outcome: Outcome): void;
}

/** Makes each mistake in turn on one fleet, and mends it before the next. */
export async function runMishaps(workspace, { hold, only = "", onOutcome }: Options = {}): Promise<Outcome[]> {
  const fleet = await startFleet(workspace, hold);
  const [witness, outcomes] = [new Witness(fleet), []];
  async function inTurn(mishaps: Mishap[], wake?: () => Promise<void>) {
    for (const mishap of mishaps.filter(({ name }) => name.includes(only))) {
      outcomes.push({ ...(await undergo(mishap, fleet, wake)), ...witness.take() });
      onOutcome?.(outcomes.at(-1));
    }
  }
  await fleet.install("unused");
  await inTurn([swappedFolder(fleet, "The folder is swapped, with no workload", ["unused"])]);
  try {
    await witness.start();
    const mishaps = [lostPasses, workerMishaps, commandMishaps, natsMishaps].flatMap((some) => some(fleet));
    await inTurn(mishaps, () => witness.wakeTheIdle());
  } finally {
    await witness.stop();
  }
  outcomes.at(-1)?.refusals.push(...witness.take().refusals);
  return outcomes;
}

async function undergo({ name, prepare, inflict, inspect, mend }: Mishap, fleet: Fleet, wake?: () => Promise<void>) {
  const outcome: Omit<Outcome, "pods" | "refusals"> = { name, problems: [] };
  try {
    await prepare?.();
    const startedAt = performance.now();
    await inflict();
    outcome.ms = performance.now() - startedAt;
  } catch (error) {
    outcome.problems.push(messageOf(error));
  }
  const inspected = outcome.ms === undefined ? undefined : inspect?.();
  const [remark] = await Promise.all([
    inspected?.catch((error) => void outcome.problems.push(messageOf(error))),
    wake?.(),
  ]);
  if (typeof remark === "string") outcome.remark = remark;
  try {
    await mend?.();
    await becomes("the holds", fleet.holds, []);
    await becomes("unused is admitted", () => fleet.admits(podOf("unused")), true);
  } catch (error) {
    outcome.problems.push(`when it was mended, ${messageOf(error)}`);
  }
  return outcome;
}
