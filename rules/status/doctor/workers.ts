import { records } from "../../../schemas/nats/records.ts";
import type { LastRun, WorkerSettings } from "../../../schemas/records/state.ts";
import { unitMs } from "../../../schemas/time.ts";
import { pluralize } from "../../text/printable.ts";
import { fault, ok, sentence, someOf, span, unknown, type Verdict, warning, worstOf } from "./verdict.ts";

/** A record, and its age by the clock of NATS, so that a wrong clock elsewhere does not pass for an outage. */
export interface Aged<T> {
  value: T;
  storedAt: number;
  ageMs: number;
}

const seeLog = "See the workers' log.";

export function isRunning(workers: Aged<WorkerSettings> | undefined): workers is Aged<WorkerSettings> {
  return (
    workers !== undefined && workers.ageMs <= records.workerSettings.expiresAt(workers.value) - workers.value.seenAt
  );
}

export function isOverdue({ ageMs }: { ageMs: number }, everyMs: number): boolean {
  return ageMs > 3 * Math.max(everyMs, unitMs.m);
}

export function judgeWorkers({
  workers,
  sources,
}: {
  workers: Aged<WorkerSettings> | undefined;
  sources: string[];
}): Verdict {
  const heard = workers ? `for ${span(workers.ageMs)}` : "yet";
  if (!isRunning(workers))
    return fault(
      `No worker has checked in ${heard}, so no change reaches a cluster.`,
      "Start hallpass worker. If one runs, see its log.",
    );
  const { fault: refusal, trust } = workers.value;
  if (refusal)
    return fault("The workers keep their old configuration, since the new one is faulty.", "Correct it.", [refusal]);
  const lacking = sources.filter((name) => !Object.hasOwn(trust, name));
  if (lacking.length > 0)
    return fault(
      `The workers' configuration lacks the sources ${someOf(lacking)}.`,
      "Give every worker this configuration.",
    );
  return ok(`A worker checked in ${span(workers.ageMs)} ago.`);
}

interface Runs {
  /** Each scheduled function. */
  runs: { name: string; last: Aged<LastRun> | undefined }[];
  everyMs: number;
}

/** A tick waits in the same queue as all other work, so a run shows that the workers take work from it. */
export function judgeRuns({ runs, everyMs }: Runs, remedy = seeLog): Verdict {
  const problems = runs.flatMap(({ name, last }) => {
    if (!last)
      return unknown(
        `No run of ${name} is on record.`,
        "Try again once a worker of this release has been up for a minute.",
      );
    if (isOverdue(last, everyMs))
      return fault(`${name} has not run for ${span(last.ageMs)}.`, "See the workers' log, or on AWS the dispatcher's.");
    return last.value.error === undefined ? [] : fault(`${name} failed: ${sentence(last.value.error)}`, remedy);
  });
  const oldestMs = Math.max(...runs.map(({ last }) => last?.ageMs ?? 0));
  return worstOf(
    problems,
    ok(`${runs.map(({ name }) => name).join(" and ")} ran without error in the last ${span(oldestMs + 1000)}.`),
  );
}

export function judgeArchive(runs: Runs): Verdict {
  return judgeRuns(
    runs,
    "Check archive in the configuration, and that the workers may list, read and create objects there.",
  );
}

/** `byFunction` has the newest error of each. */
export function judgeDeadLetters({
  count,
  isMore,
  byFunction,
}: {
  count: number;
  isMore: boolean;
  byFunction: Map<string, string>;
}): Verdict {
  if (count === 0) return ok("The pipeline has given up on no message.");
  return fault(
    `The pipeline gave up on ${isMore ? "more than " : ""}${pluralize(count, "message")}.`,
    "See hallpass dead-letters list, remove the cause, and run hallpass dead-letters replay --all.",
    [...byFunction].map(([name, error]) => `${name}: ${error}`),
  );
}

export function judgeKeys({ count, distrust }: { count: number; distrust?: string }): Verdict {
  if (distrust !== undefined)
    return fault(
      `The catalog's key list is not signed by ${distrust}.`,
      "Give this command, the workers and the clusters the same root key.",
    );
  return count > 1
    ? warning(`${count} pipeline keys are trusted, so a rotation is unfinished.`, "Run hallpass keys retire.")
    : ok("The root key has signed the catalog's one pipeline key.");
}
