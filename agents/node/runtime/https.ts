import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { readLimited } from "../../../clients/read-stream.ts";
import type { KeyPairPem } from "../../../clients/tls/keys.ts";
import { decodeText } from "../../../rules/documents/decode.ts";
import type { NodeAgentConfig } from "../../../schemas/config/node-config.ts";
import { HallpassError, messageOf } from "../../../schemas/errors.ts";
import { limits } from "../../../schemas/limits.ts";

const timeoutMs = 15_000;

export type Credential = { token: string } | KeyPairPem;

interface Request {
  method: string;
  path: string;
  credential: () => Credential;
  body?: string | Buffer;
  contentType?: string;
  /** How long the server has been allowed to hold its answer. */
  waitMs?: number;
}

export interface Response extends Pick<IncomingMessage, "headers"> {
  status: number;
  text: string;
}

export type HttpsClient = (request: Request) => Promise<Response>;

/**
 * HTTPS to one server, until the signal aborts. Files are read for each request, since others replace them.
 * With `idleMs`, it closes a connection that has had no request for so long.
 */
export function httpsClient(server: NodeAgentConfig["gateway"], signal: AbortSignal, idleMs?: number): HttpsClient {
  const agent = new Agent({ keepAlive: true, timeout: idleMs });
  signal.addEventListener("abort", () => agent.destroy());
  return async ({ method, path, credential, body = "", contentType = "application/json", waitMs = 0 }) => {
    const [url, ca, proof] = [new URL(path, server.url), textIn(server.ca), credential()];
    const headers = {
      ...("token" in proof && { authorization: `Bearer ${proof.token}` }),
      "content-type": contentType,
      "content-length": Buffer.byteLength(body),
    };
    const identity = "key" in proof && { cert: proof.certificate, key: proof.key };
    let timer: NodeJS.Timeout | undefined;
    try {
      const sent = request(url, { ...identity, method, agent, ca, servername: server.serverName, headers, signal });
      timer = setTimeout(() => sent.destroy(new Error("it did not answer in time")), waitMs + timeoutMs);
      const response = await new Promise<IncomingMessage>((resolve, reject) =>
        sent.on("response", resolve).on("error", reject).end(body),
      );
      const text = String(await readLimited(response, limits.nodeRequestBytes));
      return { status: response.statusCode ?? 0, headers: response.headers, text };
    } catch (cause) {
      throw new HallpassError("unavailable", `cannot reach ${url.origin}: ${messageOf(cause)}`, { cause });
    } finally {
      clearTimeout(timer);
    }
  };
}

export function tokenIn(file: string): () => Credential {
  return () => ({ token: textIn(file) });
}

/** It is never empty: with no authority, Node would trust the public ones. */
export function textIn(file: string): string {
  const text = decodeText(readFileSync(file)).trim();
  if (!text) throw new HallpassError("unavailable", `${file} is empty`);
  return text;
}
