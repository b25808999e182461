import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";
import { readLimited } from "../../clients/read-stream.ts";
import { loopback } from "../../infra/processes/ports.ts";

/** A loopback server, for a reply that no real one gives on demand. `seen` has each request, with its body. */
export async function serve(handle, cleanUp = onTestFinished) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const body = await readLimited(request, Number.POSITIVE_INFINITY);
    const call = {
      method: request.method,
      url: new URL(request.url, `http://${request.headers.host}`),
      headers: request.headers,
      body,
    };
    seen.push(call);
    const [status, content = "", headers = {}] = await handle(call);
    const isJson = typeof content === "object" && !(content instanceof Uint8Array);
    response.writeHead(status, { ...(isJson && { "content-type": "application/json" }), ...headers });
    response.end(isJson ? JSON.stringify(content) : content);
  });
  // Closing an idle connection would race with a client that is about to use it again.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, loopback), "listening");
  cleanUp(() => server.close().closeAllConnections());
  const host = `${loopback}:${server.address().port}`;
  return { host, url: `http://${host}`, seen };
}
