import { createServer, type ServerResponse } from "node:http";
import { aborted } from "../../../clients/control/signals.ts";
import { listen, pathOfRequest, reply } from "../../../clients/http-server.ts";
import type { Metrics } from "../../../clients/metrics/metrics.ts";
import type { ClusterAgentConfig } from "../../../schemas/config/agent-config.ts";
import { messageOf } from "../../../schemas/errors.ts";

/** What a process says of itself, to the kubelet and to Prometheus. */
export class Probes {
  readonly metrics: Metrics;
  readonly #conditions: (() => boolean)[] = [];

  constructor(metrics: Metrics) {
    this.metrics = metrics;
  }

  readyOnlyIf(condition: () => boolean): void {
    this.#conditions.push(condition);
  }

  /** Tells whether the path was one of its own. */
  answer(path: string, response: ServerResponse): boolean {
    if (path === "/healthz") reply(response, 200, "ok");
    else if (path === "/readyz") {
      const isReady = this.#conditions.every((condition) => condition());
      reply(response, isReady ? 200 : 503, isReady ? "ok" : "not ready");
    } else if (path === "/metrics")
      void this.metrics.scrape().then(
        ({ text, type }) => reply(response, 200, text, type),
        (error: unknown) => reply(response, 500, messageOf(error)),
      );
    else return false;
    return true;
  }
}

/** Serves them in plain HTTP. */
export async function metricsServer(ports: {
  config: Pick<ClusterAgentConfig, "metrics">;
  probes: Probes;
  signal: AbortSignal;
}): Promise<void> {
  const { config, probes, signal } = ports;
  if (!config.metrics) return;
  const server = createServer(
    (request, response) => probes.answer(pathOfRequest(request), response) || reply(response, 404, "not found"),
  );
  await listen(server, config.metrics, "metrics");
  await aborted(signal);
  server.close().closeAllConnections();
}
