import type { Bucket } from "../../clients/buckets/bucket.ts";
import { type Clock, systemClock } from "../../clients/control/clock.ts";
import { runController } from "../../clients/control/controller.ts";
import { once } from "../../clients/control/once.ts";
import { aborted } from "../../clients/control/signals.ts";
import type { Log } from "../../clients/logs/log.ts";
import { Connection } from "../../clients/nats/connection.ts";
import { ServerClock } from "../../clients/nats/server-clock.ts";
import { ensureStreams } from "../../clients/nats/streams.ts";
import { documentsTouchedBy } from "../../rules/documents/file-names.ts";
import { messageOf } from "../../schemas/errors.ts";
import { publishKeyList } from "../reconcile/settings.ts";
import type { Clients } from "../runtime/function.ts";
import { sendHint } from "../runtime/triggers.ts";
import { functions } from "../table.ts";
import { attempt } from "./attempt.ts";
import { createClients } from "./clients.ts";
import { GitPoll } from "./git-poll.ts";
import { runSchedule } from "./schedule.ts";
import { serve } from "./serve.ts";
import { settingsOf } from "./settings.ts";
import { runElection } from "./settings-election.ts";
import type { Setup } from "./setup.ts";

interface WorkerOptions {
  /** What this process ran with before its files changed. */
  previous?: Setup;
  clock?: Clock;
}

const syncEveryMs = 5000;

/** Runs every function on a durable consumer, until the signal aborts. More workers share the load. */
export async function runWorker(
  setup: Setup,
  log: Log,
  signal: AbortSignal,
  fault: () => string | undefined = () => undefined,
  { previous, clock = systemClock }: WorkerOptions = {},
): Promise<void> {
  const { config } = setup;
  const connection = await Connection.open(config.nats, { name: "hallpass worker", log, signal });
  const cleanUps: (() => Promise<void>)[] = [() => connection.close()];
  try {
    const clients = await createClients(setup, connection, log, undefined, new ServerClock(connection, clock));
    cleanUps.push(...[...clients.sources.values()].map(({ bucket }) => closeAtOnce(bucket, signal)));
    const polls = gitPolls(clients);
    const webhooks = polls.filter(({ git }) => git.webhookSecretFile);
    if (config.gcsPush || webhooks.length > 0) {
      const { servePushes } = await import("./push-server.ts");
      cleanUps.push(await servePushes(webhooks, clients, { isReload: previous !== undefined, clock: systemClock }));
    }
    await watchBuckets(clients, signal);
    log.info({ functions: functions.map(({ name }) => name) }, "the worker has started");
    const work = (term: AbortSignal) => serveAll(connection, clients, term);
    const settings = settingsOf(setup);
    const isChange = previous && settingsOf(previous).hash !== settings.hash;
    const candidate = { settings, isChange, work, prepare: () => prepare(connection, clients), fault };
    await Promise.all([
      runElection(candidate, clients, clock, signal),
      keepTime(clients, signal),
      ...polls.map((it) => it.run({ clock: systemClock, log, signal })),
    ]);
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  }
}

/** A fetch that hangs must not hold up a worker that is told to stop. Returns what waits for the closing. */
function closeAtOnce(bucket: Bucket, signal: AbortSignal): () => Promise<void> {
  const close = once(async () => bucket.close?.());
  void aborted(signal).then(close);
  return close;
}

function gitPolls({ sources, bus }: Clients): GitPoll[] {
  return [...sources.values()].flatMap(({ config: { name, git }, bucket }) =>
    git ? new GitPoll(name, git, bucket, bus) : [],
  );
}

function keepTime({ clock, log }: Clients, signal: AbortSignal): Promise<void> {
  const reconcile = async () => void (await clock.sync());
  const controller = { name: "clock", resyncMs: syncEveryMs, warning: "cannot read NATS's clock", reconcile };
  return runController(controller, { clock: systemClock, log, signal });
}

/** Clusters and other workers must know of a new key before it signs anything. */
async function prepare(connection: Connection, clients: Clients): Promise<void> {
  await ensureStreams(connection, clients.config.nats.replicas);
  await publishKeyList(clients);
}

function serveAll(connection: Connection, clients: Clients, signal: AbortSignal): Promise<unknown> {
  const clock = { ...systemClock, now: clients.now };
  const ports = { clock, log: clients.log, signal };
  const host = { connection, prepare: () => prepare(connection, clients), ...ports };
  return Promise.all([
    ...functions.map((fn) => serve(fn, { ...host, handle: (delivery) => attempt(fn, delivery, clients) })),
    ...functions.filter(({ on }) => on.type === "schedule").map((fn) => runSchedule(fn, clients, clock, signal)),
  ]);
}

async function watchBuckets({ sources, bus, log }: Clients, signal: AbortSignal): Promise<void> {
  for (const [source, { bucket }] of sources) {
    const onError = (error: unknown) =>
      log.warn({ source, error: messageOf(error) }, "a change must wait for reconcile");
    const onChange = (path: string) => {
      if (documentsTouchedBy(path).length > 0) sendHint(bus, { source, path, notified: true }).catch(onError);
    };
    await bucket.watch?.({ onChange, onError }, signal).catch(onError);
  }
}
