import type { Connection } from "./connection.ts";

export interface Bus {
  /** Returns once a stream has stored the message. Of messages with one `id`, a stream keeps only the first for a while. */
  publish(subject: string, data: Uint8Array, id?: string): Promise<void>;
}

export function jetStreamBus({ nats }: Connection): Bus {
  const jetStream = nats.jetstream();
  return {
    async publish(subject, data, id) {
      await jetStream.publish(subject, data, { msgID: id });
    },
  };
}
