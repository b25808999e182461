import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { connect, Socket } from "node:net";
import tls from "node:tls";
import { onTestFinished, vi } from "vitest";
import { selfSigned } from "../../clients/tls/certificates.ts";
import { loopback } from "../../infra/processes/ports.ts";

/** Sets variables until the test ends, and hides the proxy of the machine that runs it. */
export function stubProxyEnv(env: Record<string, string | undefined>) {
  for (const name of ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"])
    for (const spelling of [name, name.toLowerCase()]) vi.stubEnv(spelling, undefined);
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** Fails a connection to anywhere but loopback before its name is resolved, and returns the hosts that were tried. */
export function stayOnLoopback() {
  const tried: string[] = [];
  const original = Socket.prototype.connect;
  const spy = vi.spyOn(Socket.prototype, "connect").mockImplementation(function (...args) {
    const [{ host }] = args.flat();
    if (host === loopback) return original.apply(this, args);
    tried.push(host);
    this.connecting = true;
    process.nextTick(() => this.destroy(new Error(`${host} was dialled directly`)));
    return this;
  });
  onTestFinished(() => spy.mockRestore());
  return tried;
}

async function listen(server) {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket));
  await once(server.listen(0, loopback), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}

function splice(client, port: number) {
  const upstream = connect({ host: loopback, port });
  for (const [from, to] of [
    [client, upstream],
    [upstream, client],
  ])
    from.on("error", () => to.destroy()).pipe(to);
}

/** A proxy for which every host is loopback. `status` is its answer to all, and with `"none"` it never answers. */
export async function startProxy(status: number | "none" = 200) {
  const seen = [];
  const note = ({ method, url, headers }) => seen.push({ method, url, login: headers["proxy-authorization"] });
  const server = createServer((request, response) => {
    note(request);
    if (status !== 200) return response.writeHead(status).end("<h1>No</h1>");
    const { port, pathname, search } = new URL(request.url);
    const { method, headers } = request;
    const onward = httpRequest({ host: loopback, port, path: pathname + search, method, headers, agent: false });
    onward.on("response", (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)));
    return request.pipe(onward.on("error", () => response.destroy()));
  });
  server.on("connect", (request, client) => {
    note(request);
    client.on("error", () => undefined);
    if (status === "none") return;
    client.write(`HTTP/1.1 ${status} Whatever\r\n\r\n`);
    if (status === 200) splice(client, Number(request.url.split(":").at(-1)));
    else client.end();
  });
  const host = `${loopback}:${await listen(server)}`;
  return { host, url: `http://${host}`, seen, server };
}

/** Puts TLS in front of a loopback server, under a made-up name that only `startProxy` can reach. */
export async function behindTls(server: { host: string }, name: string, certified = name) {
  const { certificate, key } = await selfSigned(name, [certified]);
  const port = Number(server.host.split(":")[1]);
  const host = `${name}:${await listen(tls.createServer({ cert: certificate, key }, (client) => splice(client, port)))}`;
  return { host, url: `https://${host}`, certificate };
}

/** Does what `NODE_EXTRA_CA_CERTS` would, which Node reads only as it starts. */
export function trust(...servers: { certificate: string }[]) {
  const original = tls.createSecureContext;
  const ca = servers.map(({ certificate }) => certificate);
  const spy = vi.spyOn(tls, "createSecureContext").mockImplementation((options) => original({ ...options, ca }));
  onTestFinished(() => spy.mockRestore());
}
