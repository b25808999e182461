import { subscribe } from "../../clients/nats/subscribe.ts";
import { allowlistsOf, describeEvent } from "../../rules/events/describe.ts";
import { printable } from "../../rules/text/printable.ts";
import type { EventName } from "../../schemas/event-names.ts";
import type { HallpassEvent } from "../../schemas/events.ts";
import { toTheSecond } from "../../schemas/time.ts";
import { type FleetOptions, observerOf, readFleetConfig } from "../fleet/connect.ts";
import type { ExitStatus } from "../io/exit-status.ts";
import { untilInterrupted } from "../io/interruption.ts";
import { note, type OutputFormat, print, printJson, warn } from "../io/output.ts";

export interface EventsOptions extends FleetOptions {
  output: OutputFormat;
  type?: EventName[];
  cluster?: string;
  source?: string;
  namespace?: string;
  allowlist?: string;
  since?: Date;
  follow?: boolean;
}

export async function events(options: EventsOptions): Promise<ExitStatus> {
  const config = await readFleetConfig(options);
  const { type: types, cluster, source, since, follow = since === undefined } = options;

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
    const stream = await subscribe({ ...observerOf(config), types, cluster, source, since, follow, signal });
    if (follow) note("Following events. Ctrl-C stops.");
    for await (const event of stream) if (isWanted(event, options)) printEvent(event, options.output);
  });
}

function isWanted(event: HallpassEvent, { namespace, allowlist }: EventsOptions): boolean {
  const { data } = event;
  return (
    (namespace === undefined || ("workload" in data && data.workload.namespace === namespace)) &&
    (allowlist === undefined || allowlistsOf(event).includes(allowlist))
  );
}

function printEvent(event: HallpassEvent, output: OutputFormat): void {
  const [, , name = ""] = event.type.split(".");
  if (output === "json") printJson(event, 0);
  else print(`${toTheSecond(event.time)}  ${name.padEnd(10)}  ${printable(describeEvent(event), 2000)}`);
}
