import { EventEmitter } from "node:events";
import { readFile } from "node:fs/promises";
import { isIP } from "node:net";
import { checkServerIdentity } from "node:tls";
import {
  type Authenticator,
  connect,
  credsAuthenticator,
  ErrorCode,
  Events,
  type NatsConnection,
  nkeyAuthenticator,
} from "nats";
import type { NatsSettings } from "../../schemas/config/settings.ts";
import { codeOf, HallpassError, messageOf } from "../../schemas/errors.ts";
import { systemClock } from "../control/clock.ts";
import { retry, warnOnce } from "../control/retry.ts";
import type { Log } from "../logs/log.ts";
import { Requester } from "./requester.ts";

interface ConnectOptions {
  name: string;
  inboxPrefix?: string;
  log: Log;
  /** Ends the wait for a server. Without it, only a slow attempt is made again, and only until `deadlineMs`. */
  signal?: AbortSignal;
  /** How long after the first attempt another may begin. */
  deadlineMs?: number;
  /** For each server in an attempt. */
  timeoutMs?: number;
}

/** By default, a server hangs up on a client that takes longer than this over TLS or its credential. */
const handshakeMs = 2000;

/** A connection that reconnects for as long as it is open. */
export class Connection extends EventEmitter<{ reconnect: [] }> {
  readonly nats: NatsConnection;
  readonly requester: Requester;
  isUp = true;

  private constructor(nats: NatsConnection, inboxPrefix: string | undefined, log: Log) {
    super();
    this.nats = nats;
    this.requester = new Requester(nats, inboxPrefix);
    this.setMaxListeners(0);
    void this.#report(log);
  }

  /** Waits for a server, saying why, until the signal aborts. */
  static async open(
    settings: NatsSettings,
    { name, inboxPrefix, log, signal, deadlineMs = 30_000, timeoutMs = 5000 }: ConnectOptions,
  ): Promise<Connection> {
    const servers = settings.url.split(",").map((url) => url.trim());
    const options = {
      servers,
      name,
      inboxPrefix,
      authenticator: settings.credentials ? await authenticatorFrom(settings.credentials) : undefined,
      // The library ignores a URL's scheme, and would fall back to plain text if the server offered no TLS.
      tls:
        settings.ca || servers.some((url) => url.startsWith("tls:"))
          ? { caFile: settings.ca, checkServerIdentity: identityCheck(servers) }
          : undefined,
      maxReconnectAttempts: -1,
      reconnectTimeWait: 500,
      ignoreAuthErrorAbort: true,
      pingInterval: 10_000,
      timeout: timeoutMs,
      noAsyncTraces: true,
    };
    const deadline = performance.now() + deadlineMs;
    let startedAt = 0;
    const attempt = async () => {
      signal?.throwIfAborted();
      startedAt = performance.now();
      return new Connection(await connect(options).catch(plainTimeOut), inboxPrefix, log);
    };
    const shouldRetry = (error: unknown) =>
      signal !== undefined ||
      (performance.now() <= deadline && !isDefinite(error, performance.now() - startedAt, timeoutMs));
    const onFailure = warnOnce(log, "cannot connect to NATS, and will try again");
    return retry(attempt, { clock: systemClock, signal, shouldRetry, onFailure }).catch((cause: unknown) => {
      signal?.throwIfAborted();
      const message = `Cannot connect to NATS at ${servers.map(hostOf).join(", ")}: ${messageOf(cause)}. Check that it runs, and nats in the configuration.`;
      throw new HallpassError("unavailable", message, { cause });
    });
  }

  /** Sends what is still buffered, if a server is there to take it. */
  async close(): Promise<void> {
    await this.isAnswering(1000);
    await this.nats.close();
  }

  /** Sends what is buffered, and tells whether the server confirmed that in time. */
  isAnswering(timeoutMs: number): Promise<boolean> {
    return new Promise((resolve) => {
      const cancel = systemClock.after(timeoutMs, () => resolve(false));
      this.nats
        .flush()
        .finally(cancel)
        .then(
          () => resolve(true),
          () => resolve(false),
        );
    });
  }

  async #report(log: Log): Promise<void> {
    for await (const { type, data, permissionContext } of this.nats.status()) {
      if (permissionContext) this.requester.fail(new Error(String(data)), permissionContext.subject);
      if (type === Events.Disconnect || type === Events.Reconnect) {
        this.isUp = type === Events.Reconnect;
        // The library drops what was sent in between, so no answer will come.
        this.requester.fail(new Error("the connection was lost"));
      }
      if (type === Events.Disconnect) log.warn("lost the connection to NATS");
      if (type === Events.Error) log.error({ error: data }, "NATS reported an error");
      if (type === Events.Reconnect) {
        log.info("connected to NATS again");
        this.emit("reconnect");
      }
    }
  }
}

/**
 * A stall at either end shows as any of several errors, and of several servers only the last one's is known. So it is
 * the time that tells: a failure is definite if it came before any time-out could have. Timers can fire a little early.
 */
function isDefinite(error: unknown, tookMs: number, timeoutMs: number): boolean {
  return codeOf(error) === ErrorCode.AuthorizationViolation || tookMs < 0.9 * Math.min(timeoutMs, handshakeMs);
}

/** Whether a failure shows that there is no such server, or no such stream on it. */
export function isAbsence(error: unknown): boolean {
  const absences: unknown[] = ["ENOTFOUND", "EAI_AGAIN", ErrorCode.ConnectionRefused, ErrorCode.NoResponders];
  return absences.includes(codeOf(error));
}

/** Any other time-out names the disk, which is not what keeps a connection from opening. */
function plainTimeOut(error: unknown): never {
  throw codeOf(error) === ErrorCode.Timeout ? new Error("it did not answer in time", { cause: error }) : error;
}

/** Without the password that a URL may hold. */
export function hostOf(server: string): string {
  return server.replace(/^.*(\/\/|@)/, "");
}

/** For a server given by its address the library names no host, and Node would then expect `localhost`. */
function identityCheck(servers: string[]): typeof checkServerIdentity {
  const hosts = servers.map((server) =>
    hostOf(server)
      .replace(/:\d+$/, "")
      .replace(/^\[|\]$/g, ""),
  );
  return (named, certificate) => {
    const expected = named === "localhost" ? hosts.filter((host) => isIP(host) || host === named) : [];
    const errors = (expected.length > 0 ? expected : [named]).map((host) => checkServerIdentity(host, certificate));
    return errors.includes(undefined) ? undefined : errors[0];
  };
}

async function authenticatorFrom(path: string): Promise<Authenticator> {
  const text = (await readFile(path, "utf8")).trim();
  if (text.includes("BEGIN NATS USER JWT")) return credsAuthenticator(Buffer.from(`${text}\n`));
  if (/^SU[A-Z2-7]{56}$/.test(text)) return nkeyAuthenticator(Buffer.from(text));
  throw new HallpassError("invalid", `${path} is not a NATS credential. Give a user's NKey seed, or a .creds file.`);
}
