import { createInbox, type Msg, type NatsConnection, type Subscription } from "nats";

interface Waiting {
  subject: string;
  resolve(reply: Msg): void;
  reject(error: unknown): void;
}

/**
 * Requests for a client that polls. The library makes up a reply subject each time, and the server caches the last
 * thousand of each account, which a fleet multiplies. Here a subject is used again once it has had its one answer.
 */
export class Requester {
  readonly #nats: NatsConnection;
  readonly #inbox: string;
  /** By reply subject. */
  readonly #waiting = new Map<string, Waiting>();
  readonly #answered: string[] = [];
  #subscription: Subscription | undefined;
  #made = 0;

  constructor(nats: NatsConnection, inboxPrefix: string | undefined) {
    this.#nats = nats;
    this.#inbox = createInbox(inboxPrefix);
    void nats.closed().then(() => this.fail(new Error("the connection was closed")));
  }

  /** For a service that answers at most once. A reply may be the server's own, with a status in its headers. */
  async ask(subject: string, body: string, timeoutMs: number): Promise<Msg> {
    this.#listen();
    const reply = this.#answered.pop() ?? `${this.#inbox}.${this.#made++}`;
    this.#nats.publish(subject, body, { reply });
    let timer: NodeJS.Timeout | undefined;
    try {
      const message = await new Promise<Msg>((resolve, reject) => {
        this.#waiting.set(reply, { subject, resolve, reject });
        timer = setTimeout(() => reject(new Error(`no answer within ${timeoutMs} ms`)), timeoutMs);
      });
      // A subject that went unanswered is never used again, so a late reply cannot be taken for another's.
      this.#answered.push(reply);
      return message;
    } finally {
      clearTimeout(timer);
      this.#waiting.delete(reply);
    }
  }

  /** Ends the wait for the requests on one subject, or for all. */
  fail(error: Error, subject?: string): void {
    for (const waiting of this.#waiting.values()) if (!subject || waiting.subject === subject) waiting.reject(error);
  }

  #listen(): void {
    if (this.#subscription && !this.#subscription.isClosed()) return;
    this.#subscription = this.#nats.subscribe(`${this.#inbox}.*`, {
      callback: (error, message) => (error ? this.fail(error) : this.#waiting.get(message.subject)?.resolve(message)),
    });
  }
}
