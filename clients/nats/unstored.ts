import type { Connection } from "./connection.ts";

// Messages that no stream keeps. Only those who are listening at that moment hear one.

/** Returns what ends the listening. The bytes are a window on the connection's buffer. */
export function listen(
  { nats }: Connection,
  filter: string,
  onMessage: (subject: string, bytes: Uint8Array) => void,
): () => void {
  const subscription = nats.subscribe(filter, {
    callback: (error, message) => {
      if (!error) onMessage(message.subject, message.data);
    },
  });
  return () => subscription.unsubscribe();
}

export function send({ nats }: Connection, subject: string, bytes: Uint8Array): void {
  nats.publish(subject, bytes);
}
