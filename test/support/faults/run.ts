import { readFleetConfig, withFleet } from "../../../cli/fleet/connect.ts";
import { systemClock } from "../../../clients/control/clock.ts";
import { within } from "../../../clients/control/signals.ts";
import { readDeadLetters } from "../../../clients/nats/dead-letters.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { randomFrom } from "../random.ts";
import { pushBlankImages } from "../registry.ts";
import { type FaultRig, startFaultRig } from "./rig.ts";
import { Uploads } from "./uploads.ts";
import { Witnesses } from "./witnesses.ts";

export interface Fault {
  target: string;
  how: "kill" | "pause";
  ms: number;
}

/** Longer than a lease, and than NATS waits for an acknowledgement. */
const longPauseMs = 17_000;

/** Kills and pauses each process in turn, in a new order each round. The last fault of a round is a long pause. */
export function faultsInTurn(targets: string[], count: number, seed: number): Fault[] {
  const [random, faults] = [randomFrom(seed), []];
  for (let round = 0; faults.length < count; round++) {
    const left = targets.flatMap((target) =>
      ["kill", "pause"].map((how) => ({ target, how, ms: 200 + random.below(1800) })),
    );
    while (left.length > 0) faults.push(...left.splice(random.below(left.length), 1));
    faults.push({ target: targets[round % targets.length], how: "pause", ms: longPauseMs });
  }
  return faults.slice(0, count);
}

/** Inflicts faults under a steady load, and then waits for all to agree. */
export async function runFaults(workspace, plan: (rig: FaultRig) => Fault[], seed: number, maxConvergenceMs: number) {
  const rig = await startFaultRig(workspace);
  const faults = plan(rig);
  const uploads = new Uploads(rig, seed, await pushBlankImages(rig.registry.host, "app", 3 * faults.length));
  const [witnesses, load, random] = [new Witnesses(rig), within(workspace.signal), randomFrom(seed + 1)];
  const config = await readFleetConfig({ dir: workspace.folder.root });
  /** Returns how long it took. */
  async function converge(maxMs: number) {
    const startedAt = performance.now();
    for (let differences; ; await systemClock.sleep(250)) {
      differences = await withFleet(config, (fleet) => witnesses.differences(uploads, fleet)).catch((error) => [
        messageOf(error),
      ]);
      if (differences.length === 0 || performance.now() > startedAt + maxMs)
        return { ms: performance.now() - startedAt, differences };
    }
  }
  await uploads.changeOne();
  await converge(60_000);
  // The same wait after one more change, with no fault, is the floor.
  await uploads.changeOne();
  const calm = await converge(60_000);
  witnesses.violations.push(...calm.differences.map((it) => `before any fault, ${it}`));

  const steadily = async (everyMs: number, act: () => Promise<unknown>) => {
    for (; !load.signal.aborted; await systemClock.sleep(everyMs, load.signal)) await act();
  };
  for (const watching of [witnesses.listen(workspace.signal), witnesses.watchSecrets(workspace.signal)])
    watching.catch((error) => witnesses.violations.push(`a witness failed: ${messageOf(error)}`));
  const withVersion = (act) => async () => Promise.all([uploads.pick(random) ?? []].flat().map(act));
  const loads = [
    steadily(700, () => uploads.changeOne()),
    steadily(
      300,
      withVersion((it) => witnesses.createPod(it)),
    ),
    ...rig.replicas.flatMap((replica) => [
      steadily(
        100,
        withVersion((it) => witnesses.review(replica, it)),
      ),
      steadily(300, () => witnesses.report(replica)),
    ]),
  ];
  try {
    for (const [at, fault] of faults.entries()) {
      workspace.progress(`${at + 1}: ${fault.how} ${fault.target} for ${fault.ms} ms`);
      await inflict(rig, fault);
      if (at < faults.length - 1) await systemClock.sleep(500);
    }
  } finally {
    load.abort();
  }
  const healedAt = performance.now();
  await Promise.all(loads);
  const { differences } = await converge(maxConvergenceMs);
  const [{ violations, counts, unheard }, convergenceMs] = [witnesses, performance.now() - healedAt];
  const deadLetters = [];
  await withFleet(config, async ({ connection }) => {
    for await (const letter of readDeadLetters(connection)) deadLetters.push(letter);
  });
  return {
    faults,
    violations,
    differences,
    lost: unheard.size,
    convergenceMs,
    deadLetters,
    calmMs: calm.ms,
    counts: { ...counts, changes: uploads.count },
  };
}

async function inflict({ workspace: { processes }, targets }: FaultRig, { target, how, ms }: Fault): Promise<void> {
  const pid = processes.pids[target];
  if (how === "pause") {
    process.kill(pid, "SIGSTOP");
    await systemClock.sleep(ms);
    return void process.kill(pid, "SIGCONT");
  }
  await processes.stop(target, "SIGKILL");
  await systemClock.sleep(ms);
  const before = targets[target].before();
  processes.start(target);
  await processes.waitUntil(target, () => targets[target].isUp(before));
}
