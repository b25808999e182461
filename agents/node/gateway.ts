import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import type * as z from "zod";
import { jsonOrNothing } from "../../clients/json.ts";
import { readPast } from "../../clients/read-stream.ts";
import { decodeText } from "../../rules/documents/decode.ts";
import { printable } from "../../rules/text/printable.ts";
import { HallpassError, messageOf, Postponed } from "../../schemas/errors.ts";
import { limits } from "../../schemas/limits.ts";
import type { NodeAgentConfig } from "../../schemas/node-config.ts";

const patienceMs = 15_000;

/** An answer that is not the one that was asked for. */
export class GatewayRefusal extends Postponed {
  readonly status: number;

  constructor(message: string, status: number, afterMs: number) {
    super(message, afterMs);
    this.status = status;
  }
}

/** The one thing that a node agent talks to. */
export class Gateway {
  readonly #config: Pick<NodeAgentConfig, "gateway" | "token">;
  readonly #signal: AbortSignal;
  readonly #agent = new Agent({ keepAlive: true });

  constructor(config: Pick<NodeAgentConfig, "gateway" | "token">, signal: AbortSignal) {
    this.#config = config;
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#agent.destroy());
  }

  /** `waitMs` is how long the gateway has been allowed to hold its answer. A buffer is JSON already. */
  async post<T>(path: string, body: object, reply: z.ZodType<T>, waitMs = 0): Promise<T> {
    const url = new URL(path, this.#config.gateway.url);
    const json = Buffer.isBuffer(body) ? body : JSON.stringify({ version: 1, ...body });
    const { statusCode, headers, text } = await this.#send(url, json, waitMs).catch((cause: unknown) => {
      throw new HallpassError("unavailable", `cannot reach ${url.origin}: ${messageOf(cause)}`, { cause });
    });
    const answer = statusCode === 200 ? reply.safeParse(jsonOrNothing(text)).data : undefined;
    if (answer !== undefined) return answer;
    const message =
      statusCode === 200
        ? `${url.href} gave an answer that is not the gateway's`
        : `${url.href} answered ${statusCode}: ${printable(text, 500)}`;
    throw new GatewayRefusal(message, statusCode ?? 0, Math.min(Number(headers["retry-after"]) || 0, 300) * 1000);
  }

  /** The kubelet replaces both files from time to time. */
  async #send(
    url: URL,
    body: string | Buffer,
    waitMs: number,
  ): Promise<Pick<IncomingMessage, "statusCode" | "headers"> & { text: string }> {
    const { gateway, token } = this.#config;
    const [ca, bearer] = [gateway.ca, token].map((file) => decodeText(readFileSync(file)).trim());
    // With none, Node would trust the public authorities.
    if (!ca) throw new Error(`${gateway.ca} is empty`);
    const headers = {
      authorization: `Bearer ${bearer}`,
      "content-type": "application/json",
      "content-length": Buffer.byteLength(body),
    };
    const sent = request(url, {
      method: "POST",
      agent: this.#agent,
      ca,
      servername: gateway.serverName,
      headers,
      signal: this.#signal,
    });
    const timer = setTimeout(() => sent.destroy(new Error("it did not answer in time")), waitMs + patienceMs);
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) =>
        sent.on("response", resolve).on("error", reject).end(body),
      );
      return {
        statusCode: response.statusCode,
        headers: response.headers,
        text: String(await readPast(response, limits.nodeRequestBytes)),
      };
    } finally {
      clearTimeout(timer);
    }
  }
}
