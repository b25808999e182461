import { EventEmitter } from "node:events";
import { subjects } from "../../schemas/nats/subjects.ts";

/** NATS as a cluster sees it, in memory: a catalog to read, and streams that take what is published. */
export class FakeNats {
  /** While it is `down` each request fails, and while it is `frozen` each waits. */
  #state: "up" | "down" | "frozen" = "up";
  #waiting = [];
  #sequence = 0;
  readonly #catalog = new Map();
  readonly #connections = new Set();
  readonly subscriptions = new Set();
  /** Each try, whether or not it was stored. */
  readonly published: { subject: string; data: Uint8Array; isStored: boolean }[] = [];

  set state(state: "up" | "down" | "frozen") {
    this.#state = state;
    for (const resume of this.#waiting.splice(0)) resume();
  }

  /** Stores a catalog value, and announces it. */
  put(key: string, data: Uint8Array) {
    this.#catalog.delete(key);
    this.#catalog.set(key, { subject: subjects.catalogStore(key), sequence: ++this.#sequence, data });
    this.announce(subjects.catalogUpdates(key), data);
  }

  /** Hands a message to those who are listening, and stores nothing. */
  readonly announce = (subject: string, data: Uint8Array) => {
    for (const { filter, callback } of this.subscriptions)
      if (this.#state === "up" && matches(filter, subject)) callback(null, { subject, data });
  };

  reconnect() {
    for (const connection of this.#connections) connection.emit("reconnect");
  }

  /** What the agent has in place of a `Connection`. */
  connect() {
    const subscribe = (filter, { callback }) => {
      const subscription = { filter, callback, unsubscribe: () => this.subscriptions.delete(subscription) };
      this.subscriptions.add(subscription);
      return subscription;
    };
    const connection = Object.assign(new EventEmitter(), {
      isUp: true,
      nats: { subscribe, publish: this.announce },
      requester: { ask: (_subject, query) => this.#directGet(JSON.parse(query)) },
    });
    this.#connections.add(connection);
    return connection;
  }

  readonly bus = {
    publish: async (subject: string, data: Uint8Array) => {
      const message = { subject, data, isStored: false };
      this.published.push(message);
      await this.#answer();
      message.isStored = true;
    },
  };

  async #directGet({ seq = 0, next_by_subj, last_by_subj }) {
    await this.#answer();
    const found = [...this.#catalog.values()].find(
      ({ subject, sequence }) => sequence >= seq && matches(next_by_subj ?? last_by_subj, subject),
    );
    if (!found) return { headers: { code: 404 } };
    const headers = new Map(Object.entries({ "Nats-Subject": found.subject, "Nats-Sequence": found.sequence }));
    return { headers, data: found.data };
  }

  async #answer() {
    while (this.#state === "frozen") await new Promise((resume) => this.#waiting.push(resume));
    if (this.#state === "down") throw new Error("NATS is down");
  }
}

function matches(filter: string, subject: string) {
  const [wanted, tokens] = [filter.split("."), subject.split(".")];
  const isLongEnough = wanted.at(-1) === ">" ? tokens.length >= wanted.length : tokens.length === wanted.length;
  return isLongEnough && wanted.every((token, at) => ["*", ">", tokens[at]].includes(token));
}
