import { randomInt } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { codeOf } from "../../schemas/errors.ts";

export const loopback = "127.0.0.1";

const handedOut = new Set<number>();

/** A free port, from below the range that the kernel gives to outgoing connections, so that none takes it meanwhile. */
export async function freePort(host = loopback): Promise<number> {
  for (;;) {
    const port = randomInt(15_000, 32_000);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    const server = createServer();
    try {
      await once(server.listen(port, host), "listening");
      await new Promise((resolve) => server.close(resolve));
      return port;
    } catch (error) {
      if (codeOf(error) !== "EADDRINUSE") throw error;
    }
  }
}

/** Throws until something listens on a loopback port. */
export async function isListening(port: number): Promise<true> {
  const socket = connect(port, loopback);
  await once(socket, "connect");
  socket.destroy();
  return true;
}
