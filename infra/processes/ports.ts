import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { codeOf } from "../../schemas/errors.ts";

export const loopback = "127.0.0.1";

/** A free port, from below the range that the kernel gives to outgoing connections, so that none takes it meanwhile. */
export async function freePort(host = loopback): Promise<number> {
  for (;;) {
    const port = randomInt(15_000, 32_000);
    if (await reservePort(port, host)) return port;
  }
}

/**
 * Claims a free TCP port until this process ends, and tells whether it could. Another process may ask for the port
 * before its server has started, so the claim is a UDP socket of the same number.
 */
export async function reservePort(port: number, host = loopback): Promise<boolean> {
  const [claim, server] = [createSocket("udp4").unref(), createServer()];
  try {
    await once(claim.bind(port, loopback), "listening");
    await once(server.listen(port, host), "listening");
    await new Promise((resolve) => server.close(resolve));
    return true;
  } catch (error) {
    claim.close();
    if (codeOf(error) !== "EADDRINUSE") throw error;
    return false;
  }
}

/** Throws until something listens on a loopback port. */
export async function isListening(port: number): Promise<true> {
  const socket = connect(port, loopback);
  await once(socket, "connect");
  socket.destroy();
  return true;
}
