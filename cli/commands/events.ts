import { once } from "node:events";
import { subscribe } from "../../clients/nats/subscribe.ts";
import { allowlistsOf, describeEvent } from "../../rules/events/describe.ts";
import { asTetragon } from "../../rules/events/tetragon.ts";
import { printable } from "../../rules/text/printable.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { type EventName, eventNames, runtimeEventNames } from "../../schemas/messages/event-names.ts";
import type { HallpassEvent } from "../../schemas/messages/events.ts";
import { toTheSecond } from "../../schemas/time.ts";
import { storageNamed } from "../config/storage.ts";
import { readArchivedRuntime } from "../fleet/archived-runtime.ts";
import { type FleetOptions, observerOf, readFleetConfig } from "../fleet/connect.ts";
import { note, type OutputFormat, print, printJson, warn } from "../output/print.ts";
import { untilInterrupted } from "../process/interruption.ts";

interface EventsOptions extends FleetOptions {
  output: OutputFormat | "tetragon";
  type?: EventName[];
  cluster?: string;
  source?: string;
  namespace?: string;
  allowlist?: string;
  policy?: string;
  node?: string;
  archive?: string | true;
  since?: Date;
  follow?: boolean;
}

export async function events(options: EventsOptions): Promise<void> {
  const config = await readFleetConfig(options);
  const { cluster, source, since, archive, follow = since === undefined } = options;
  const types =
    options.type ??
    (options.output === "tetragon" || options.policy || options.node || archive ? runtimeEventNames : eventNames);
  if ((archive || options.output === "tetragon") && !types.every((name) => runtimeEventNames.some((it) => it === name)))
    throw new HallpassError(
      "usage",
      `${archive ? "--archive" : "-o tetragon"} is only for the events ${runtimeEventNames.join(" and ")}.`,
    );
  if (archive && follow) throw new HallpassError("usage", "--archive needs --since, and cannot follow.");

  // A name that has since been removed may still have events.
  if (cluster && !config.clusters.some(({ name }) => name === cluster))
    warn(`the configuration has no cluster named ${printable(cluster)}`);
  if (source && !config.sources.some(({ name }) => name === source))
    warn(`the configuration has no source named ${printable(source)}`);

  return untilInterrupted(async (interrupted) => {
    // Once a reader such as `head` has gone, there is no one to follow for.
    const unread = new AbortController();
    process.stdout.once("error", () => unread.abort());
    const signal = AbortSignal.any([interrupted, unread.signal]);
    const stream =
      archive && since
        ? readArchivedRuntime(archive === true ? config.archive : storageNamed("--archive", archive, config.archive), {
            since,
            cluster,
            types,
            signal,
          })
        : await subscribe({ ...observerOf(config), types, cluster, source, since, follow, signal });
    if (follow) note("Following events. Ctrl-C stops.");
    for await (const event of stream) {
      if (isWanted(event, options)) printEvent(event, options.output);
      // A slow reader must not have a flood pile up here.
      if (process.stdout.writableNeedDrain) await once(process.stdout, "drain", { signal }).catch(() => undefined);
    }
  });
}

/** A count of drops is about all of a node's events, so only `--node` hides it. */
function isWanted(event: HallpassEvent, { namespace, allowlist, policy, node }: EventsOptions): boolean {
  const { data } = event;
  if (node !== undefined && !("node" in data && data.node === node)) return false;
  if (event.type === "io.hallpass.dropped.v1") return true;
  return (
    (namespace === undefined ||
      ("workload" in data ? data.workload : "pod" in data ? data.pod : undefined)?.namespace === namespace) &&
    (policy === undefined || ("policy" in data && data.policy === policy)) &&
    (allowlist === undefined || allowlistsOf(event).includes(allowlist))
  );
}

function printEvent(event: HallpassEvent, output: EventsOptions["output"]): void {
  const [, , name = ""] = event.type.split(".");
  const isRuntime = event.type === "io.hallpass.runtime.v1" || event.type === "io.hallpass.dropped.v1";
  if (output !== "text") printJson(output === "tetragon" && isRuntime ? asTetragon(event) : event, 0);
  else print(`${toTheSecond(event.time)}  ${name.padEnd(10)}  ${printable(describeEvent(event), 2000)}`);
}
