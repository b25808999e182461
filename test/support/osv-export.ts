import { sha256 } from "../../rules/catalog/keys.ts";
import { advisoryFor } from "./advisories.ts";
import { serve } from "./http.ts";
import { zipOf } from "./zip.ts";

/** A zip with one advisory for every version of each module. */
export function exportOf(ecosystem: string, ...modules: string[]) {
  const advisories = modules.map((name) => advisoryFor(name, [{ introduced: "0" }], {}, ecosystem));
  return zipOf(Object.fromEntries(advisories.map((it, at) => [`A-${at}.json`, it])));
}

/** Stands in for OSV's bucket. A reply is a zip, which is served with an ETag, or a status, a body and headers. */
export async function startOsvExport(cleanUp?) {
  const replies = { Go: exportOf("Go", "example.com/first"), "crates.io": exportOf("crates.io", "first") };
  const statuses: number[] = [];
  function replyTo({ url, headers }) {
    const reply = replies[/^\/osv\/(.+)\/all\.zip$/.exec(url.pathname)?.[1]] ?? [404];
    if (Array.isArray(reply)) return reply;
    const etag = `"${sha256(reply)}"`;
    return headers["if-none-match"] === etag ? [304] : [200, reply, { etag }];
  }
  const { url, seen } = await serve((call) => {
    const reply = replyTo(call);
    statuses.push(reply[0]);
    return reply;
  }, cleanUp);
  return { url: `${url}/osv`, seen, statuses, replies };
}
