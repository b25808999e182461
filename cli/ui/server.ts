import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { join } from "node:path";
import { pathOfRequest, reply } from "../../clients/http-server.ts";
import { packageRoot } from "../../infra/programs/package-root.ts";
import { printable, printableLines } from "../../rules/text/printable.ts";
import { messageOf } from "../../schemas/errors.ts";
import { type Overview, pageRoutes } from "../../schemas/output/page.ts";
import type { LiveFleet } from "./live-fleet.ts";

const assets = [
  { path: "/", name: "index.html", type: "text/html" },
  { path: "/main.js", name: "main.js", type: "text/javascript" },
  { path: "/main.css", name: "main.css", type: "text/css" },
  { path: "/icon.svg", name: "icon.svg", type: "image/svg+xml" },
];

const guards = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

/** A page elsewhere can point its own name at loopback. The port may be any, as through `ssh -L`. */
const ownHost = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/i;

/** Serves the page and what it asks for. Nothing that it serves changes anything. */
export function createPageServer(fleet: LiveFleet): Server {
  const read = (name: string) => readFileSync(join(packageRoot, "dist/ui", name), "utf8");
  const files = new Map(assets.map(({ path, name, type }) => [path, { text: read(name), type }]));
  const fileIn = (query: URLSearchParams) => ({ source: query.get("source") ?? "", path: query.get("path") ?? "" });
  const queries = new Map<string, (query: URLSearchParams) => unknown>([
    [pageRoutes.installation, (query) => fleet.installation(fileIn(query), query.get("cluster") ?? "")],
    [pageRoutes.reviews, () => fleet.reviews()],
    [pageRoutes.review, (query) => fleet.review(fileIn(query), query.get("name") ?? "")],
    [pageRoutes.inventory, (query) => fleet.inventory(query.get("q") ?? "")],
  ]);

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = pathOfRequest(request);
    const [file, query] = [files.get(path), queries.get(path)];
    response.setHeaders(new Map(Object.entries(guards)));
    if (!ownHost.test(request.headers.host ?? ""))
      return reply(response, 403, "Open this page as 127.0.0.1 or localhost.");
    if (request.method !== "GET" && request.method !== "HEAD")
      return reply(response.setHeader("allow", "GET, HEAD"), 405, "This page is read-only.");
    if (file) return reply(response, 200, file.text, `${file.type}; charset=utf-8`);
    if (request.headers["sec-fetch-site"] === "cross-site")
      return reply(response, 403, "Only the page itself may ask for this.");
    if (path === pageRoutes.live) return stream(fleet, response);
    if (!query) return reply(response, 404, "There is no such page.");
    reply(response, 200, asJson(await query(new URLSearchParams(request.url?.slice(path.length)))), "application/json");
  }

  fleet.setMaxListeners(0);
  return createServer((request, response) => {
    answer(request, response).catch((error: unknown) => reply(response, 503, printable(messageOf(error), 1000)));
  });
}

/** A page that is slow to read is sent only the newest overview, when it is ready for one. */
function stream(fleet: LiveFleet, response: ServerResponse): void {
  let sent: Overview | undefined;
  function send(): void {
    if (response.writableNeedDrain || sent === fleet.overview) return;
    sent = fleet.overview;
    response.write(`retry: 1000\ndata: ${asJson(sent)}\n\n`);
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  fleet.on("change", send);
  response.on("drain", send).on("close", () => fleet.off("change", send));
  send();
}

/** The page shows all text as text. This also keeps a name from reversing the text around it. */
function asJson(value: unknown): string {
  return JSON.stringify(value, (key, it) => (typeof it === "string" && key !== "cells" ? printableLines(it) : it));
}
