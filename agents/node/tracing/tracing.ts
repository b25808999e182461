import { readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import * as z from "zod";
import type { Log } from "../../../clients/logs/log.ts";
import { delayAfter, pause } from "../../../clients/pause.ts";
import { Rerunner } from "../../../clients/rerunner.ts";
import { rootKeyring } from "../../../rules/catalog/keys.ts";
import { decodeText } from "../../../rules/documents/decode.ts";
import { unique } from "../../../rules/text/order.ts";
import { printable } from "../../../rules/text/printable.ts";
import { HallpassError, messageOf } from "../../../schemas/errors.ts";
import { nodeRoutes, type TracingOrders, tracingOrders } from "../../../schemas/node-api.ts";
import type { NodeAgentConfig } from "../../../schemas/node-config.ts";
import { mostProblemsOnNode, type NodeTracing } from "../../../schemas/tracing-status.ts";
import { type Gateway, GatewayRefusal } from "../gateway.ts";
import { Tracer } from "./tracer.ts";
import { VerifiedPolicies } from "./verified-policies.ts";

const waitSeconds = 30;
/** However quickly a gateway answers, it is not asked more often. */
const leastGapMs = 200;
const readEveryMs = 50;

/** Beside the built command. */
const objectFile = fileURLToPath(new URL(`bpf/${process.arch}.o`, import.meta.url));

/** Traces what both the node's own configuration and its gateway allow, until the signal aborts. */
export async function runTracing(
  config: NodeAgentConfig,
  root: string | undefined,
  gateway: Gateway,
  log: Log,
  signal: AbortSignal,
): Promise<void> {
  const { rootKey = "", may, tracing } = config;
  const verified = new VerifiedPolicies(rootKeyring(decodeText(readFileSync(rootKey)), rootKey), gateway);
  const isVerbose = process.env.HALLPASS_BPF_LOG === "1";
  const tracer = await Tracer.open({ ...tracing, may, root, objectFile, isVerbose }).catch(messageOf);
  if (typeof tracer === "string") {
    log.error({ error: tracer }, "this node traces nothing");
    const standing = { mechanisms: [], policies: 0, problems: [{ policy: null, message: tracer }], enforcedUnseen: 0 };
    return followOrders(
      { standing: () => standing, obey: async () => undefined, onLoss: () => undefined },
      gateway,
      log,
      signal,
    );
  }

  log.info(
    { mechanisms: tracer.standing.mechanisms, lacks: Object.fromEntries(tracer.kernel.lacks) },
    "tracing has started",
  );
  let [hasOrders, told] = [false, ""];
  const standing = (): NodeTracing => {
    const own = tracer.standing;
    return {
      ...own,
      problems: [...unique(verified.problems).map((message) => ({ policy: null, message })), ...own.problems],
    };
  };
  const follower: Follower = {
    standing,
    async obey(orders) {
      await tracer.apply(await verified.namedBy(orders), orders);
      tracer.isReporting = hasOrders = true;
      const { policies, problems } = standing();
      if (JSON.stringify([policies, problems]) !== told)
        log[problems.length > 0 ? "warn" : "info"]({ policies, problems: problems.slice(0, 20) }, "loaded policies");
      told = JSON.stringify([policies, problems]);
    },
    onLoss() {
      tracer.isReporting = hasOrders = false;
    },
  };
  const sender = new Rerunner(
    () => sendAll(tracer, gateway, () => hasOrders, log),
    (error) => log.warn({ error: messageOf(error) }, "cannot send events, and will try again"),
    signal,
  );
  try {
    await Promise.all([followOrders(follower, gateway, log, signal), readRing(tracer, sender, signal)]);
  } finally {
    tracer.close();
  }
}

interface Follower {
  standing(): NodeTracing;
  obey(orders: TracingOrders): Promise<void>;
  onLoss(): void;
}

async function followOrders(follower: Follower, gateway: Gateway, log: Log, signal: AbortSignal): Promise<void> {
  let since: string | undefined;
  for (let [failures, told] = [0, ""]; !signal.aborted; ) {
    try {
      const request = { since, waitSeconds, standing: withinBounds(follower.standing()) };
      const orders = await gateway.post(nodeRoutes.tracing, request, tracingOrders, since ? waitSeconds * 1000 : 0);
      if (orders.revision !== since) await follower.obey(orders);
      [since, failures, told] = [orders.revision, 0, ""];
      await pause(leastGapMs, signal);
    } catch (error) {
      since = undefined;
      follower.onLoss();
      if (messageOf(error) !== told && !signal.aborted)
        log.warn(
          { error: messageOf(error) },
          "this node has no orders, so it enforces its last policies and reports nothing",
        );
      told = messageOf(error);
      await pause(delayAfter(error, failures++, 30_000), signal);
    }
  }
}

/** An escape can make a character six. */
function withinBounds(standing: NodeTracing): NodeTracing {
  const problems = standing.problems
    .slice(0, mostProblemsOnNode)
    .map(({ policy, message }) => ({ policy, message: printable(message, 400).slice(0, 600) }));
  return { ...standing, problems };
}

async function readRing(tracer: Tracer, sender: Rerunner, signal: AbortSignal): Promise<void> {
  const { outbox } = tracer;
  while (!signal.aborted) {
    const wasEmpty = outbox.queue.length === 0;
    const hasMore = tracer.read();
    // While others wait, a batch may as well fill.
    if (wasEmpty && !hasMore) outbox.seal();
    if (wasEmpty && outbox.queue.length > 0) sender.request();
    await (hasMore ? setImmediate() : pause(tracer.loaded.policies.size > 0 ? readEveryMs : 5 * readEveryMs));
  }
}

async function sendAll(
  { outbox, dispatcher }: Tracer,
  gateway: Gateway,
  hasOrders: () => boolean,
  log: Log,
): Promise<void> {
  for (let batch = outbox.peek(dispatcher.isObserved); batch; batch = outbox.peek(dispatcher.isObserved)) {
    if (!hasOrders()) throw new HallpassError("unavailable", "the node has no orders");
    const body = Buffer.concat([Buffer.from('{"version":1,"batch":'), batch, Buffer.from("}")]);
    const wasSent = await gateway.post(nodeRoutes.events, body, z.object({})).catch((error: unknown) => {
      if (!(error instanceof GatewayRefusal && [400, 413].includes(error.status))) throw error;
      log.error({ error: error.message }, "the gateway will never take a batch of events, which is dropped");
    });
    outbox.shift(wasSent !== undefined);
  }
}
