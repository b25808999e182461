import { once } from "node:events";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import { HallpassError, messageOf } from "../schemas/errors.ts";

/** `section` is where the address is in the configuration. */
export async function listen(
  server: Server,
  { host, port }: { host?: string; port: number },
  section: string,
): Promise<void> {
  await once(server.listen(port, host), "listening").catch((cause: unknown) => {
    const message = `Cannot listen on port ${port}: ${messageOf(cause)}. Check ${section} in the configuration.`;
    throw new HallpassError("invalid", message, { cause });
  });
}

export function pathOfRequest({ url = "" }: IncomingMessage): string {
  const query = url.indexOf("?");
  return query < 0 ? url : url.slice(0, query);
}

export function reply(
  response: ServerResponse,
  status: number,
  body: string,
  type = "text/plain; charset=utf-8",
): void {
  response.writeHead(status, { "content-type": type, "content-length": Buffer.byteLength(body) }).end(body);
}
