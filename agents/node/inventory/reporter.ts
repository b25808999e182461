import * as z from "zod";
import type { Controller } from "../../../clients/control/controller.ts";
import { jsonOrNothing } from "../../../clients/json.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { collect, inBatches } from "../../../rules/collections/lists.ts";
import { unique } from "../../../rules/text/order.ts";
import { KiB } from "../../../schemas/limits.ts";
import { type InventoryReply, inventoryReply, nodeRoutes } from "../../../schemas/messages/node-api.ts";
import { noProcesses } from "../../../schemas/records/inventory.ts";
import type { Gateway, GatewayPorts } from "../runtime/gateway.ts";
import { maxPollMs } from "../runtime/long-poll.ts";
import { changeDetector } from "../runtime/repeats.ts";
import type { KnownBuild } from "./executables.ts";
import type { Pass } from "./scanner.ts";
import type { Scope } from "./scope.ts";

type Pods = Pick<Scope, "has">;
type Poster = Pick<Gateway, "post">;

/** Pods start in bursts, and each changes the scope. */
const minIntervalMs = 1000;

/** Far below the gateway's limit, since the memory that a large request takes is slow to come back. */
const requestBytes = 256 * KiB;

interface Ports extends GatewayPorts {
  scope: Scope;
  scanner: { scan(scope: Pods): Promise<Pass> };
  executables: { opened: number };
  intervalMs: number;
}

/** Reports what the pods in scope run. */
export function inventoryReporter(ports: Ports): Controller {
  const { scope, scanner, executables, intervalMs, gateway, clock, log, signal } = ports;
  const [report, hasChanged] = [passReporter(scope, gateway, intervalMs), changeDetector()];
  return {
    name: "inventory",
    watches: [scope],
    warning: "a pass was lost, and will be made again",
    async reconcile() {
      const pass = scope.isKnown ? await scanner.scan(scope) : undefined;
      const figures = { ...(pass?.counters ?? noProcesses()), opened: executables.opened };
      log[hasChanged(figures) ? "info" : "debug"](figures, pass ? "made a pass" : "made no pass, for want of a scope");
      // A repeat's wait for the connection does not put off the next pass.
      const dueAt = clock.monotonic() + intervalMs;
      if (pass && scope.isKnown) await report(pass);
      await clock.sleep(Math.min(minIntervalMs, intervalMs), signal);
      return { requeueAfterMs: Math.max(0, dueAt - clock.monotonic()) };
    },
  };
}

/**
 * Tells the gateway of a pass, and then of the builds that it lacks. Nothing is kept, since the next pass repeats it all.
 * News goes at once. A pass that only repeats the last waits for the scope's connection, since a second one
 * would cost the gateway a handshake for each node each minute.
 */
export function passReporter(scope: Scope, gateway: Poster, intervalMs: number): (pass: Pass) => Promise<void> {
  let last: string | undefined;
  return async (pass) => {
    async function reportContainers(): Promise<InventoryReply> {
      const report = { counters: pass.counters, containers: inScope(pass, scope) };
      return gateway.post(nodeRoutes.inventory, report, inventoryReply);
    }
    const fingerprint = sha256(JSON.stringify([scope.changes, pass.containers, pass.counters.unreadable]));
    const mayWait = fingerprint === last && intervalMs >= maxPollMs;
    last = undefined;
    const reply = await (mayWait ? scope.betweenPolls(reportContainers) : reportContainers());
    if (reply) await reportBuilds(reply, pass, scope, gateway);
    last = fingerprint;
  };
}

async function reportBuilds(reply: InventoryReply, pass: Pass, scope: Pods, gateway: Poster): Promise<void> {
  const withFunctions = new Set(reply.missingFunctions);
  const wanted = collect(unique(reply.missing), (id) => pass.builds.get(id));
  for (const build of wanted) build.isStale ||= withFunctions.has(build.id) && build.functions === "dropped";
  const functionsOf = ({ id, functions }: KnownBuild) =>
    withFunctions.has(id) && typeof functions === "object" ? functions : undefined;
  const sizeOf = (build: KnownBuild) => Buffer.byteLength(build.json) + 2 * (functionsOf(build)?.bytes.length ?? 0);
  for (const batch of inBatches(wanted, sizeOf, requestBytes)) {
    const placed = new Set(inScope(pass, scope).flatMap(({ builds }) => builds));
    const sent = batch.filter(({ id }) => placed.has(id));
    const builds = sent.map(({ json }) => jsonOrNothing(json));
    const functions = sent.flatMap((build) => functionsOf(build)?.parts ?? []);
    if (sent.length > 0) await gateway.post(nodeRoutes.builds, { builds, functions }, z.object({}));
  }
}

/** The scope may have narrowed since the pass began, and may again between two requests. */
function inScope({ containers }: Pass, scope: Pods): Pass["containers"] {
  return containers.filter(({ pod }) => scope.has(pod));
}
