import type { IncomingMessage } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import * as z from "zod";
import { RemoteClock } from "../control/remote-clock.ts";
import { jsonOrNothing } from "../json.ts";
import { ApiError, unlessNotFound } from "./api-error.ts";
import { type Draft, type LiveObject, liveObject, pathOf, type Resource } from "./resources.ts";
import { type Call, Transport } from "./transport.ts";

export { ApiError, hasStatus } from "./api-error.ts";

const failure = z.object({ code: z.int(), message: z.string() });
const page = z.object({
  metadata: z.object({ resourceVersion: z.string(), continue: z.string().optional() }),
  items: z.array(liveObject),
});
const watchEvent = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["ADDED", "MODIFIED", "DELETED"]), object: liveObject }),
  z.object({ type: z.literal("BOOKMARK"), object: z.object({ metadata: z.object({ resourceVersion: z.string() }) }) }),
  z.object({ type: z.literal("ERROR"), object: failure }),
]);
type WatchEvent = Exclude<z.infer<typeof watchEvent>, { type: "ERROR" }>;

export interface Scope {
  resource: Resource;
  labelSelector?: string;
  fieldSelector?: string;
}

const watchSeconds = 60;

export class KubeApi extends Transport {
  /** The API server's, which every response tells to the second. */
  readonly clock = new RemoteClock();

  async get(resource: Resource, name: string, signal?: AbortSignal): Promise<LiveObject | undefined> {
    return this.#object({ path: pathOf(resource, name), signal }).catch(unlessNotFound);
  }

  /** Gives `visit` each object, so that only one page is held at a time. Returns the listing's resource version. */
  async list(
    { resource, ...selectors }: Scope,
    visit: (object: LiveObject) => void,
    signal?: AbortSignal,
  ): Promise<string> {
    for (let token: string | undefined; ; ) {
      const query = { ...selectors, limit: "500", continue: token };
      const { metadata, items } = page.parse((await this.call({ path: pathOf(resource), query, signal })).body);
      items.forEach(visit);
      if (!metadata.continue) return metadata.resourceVersion;
      token = metadata.continue;
    }
  }

  /** Ends after a minute, so that a dead connection cannot pass for a quiet one. Throws 410 if `since` is too old. */
  async *watch({ resource, ...selectors }: Scope, since: string, signal: AbortSignal): AsyncIterable<WatchEvent> {
    const query = {
      ...selectors,
      watch: "1",
      resourceVersion: since,
      allowWatchBookmarks: "1",
      timeoutSeconds: `${watchSeconds}`,
    };
    const response = await this.#accepted({
      path: pathOf(resource),
      query,
      signal,
      idleMs: (watchSeconds + 15) * 1000,
    });
    try {
      for await (const line of createInterface({ input: response })) {
        const event = watchEvent.parse(JSON.parse(line));
        if (event.type === "ERROR") throw new ApiError(event.object.code, event.object.message);
        yield event;
      }
    } finally {
      response.destroy();
    }
  }

  /** Replaces the object if it is still at `version`, or without one creates it. */
  put(
    resource: Resource,
    draft: Draft,
    version?: string,
    subresource?: "status",
    idleMs?: number,
  ): Promise<LiveObject> {
    const body = { ...typed(resource, draft), metadata: { ...draft.metadata, resourceVersion: version } };
    if (version === undefined) return this.#object({ method: "POST", path: pathOf(resource), body, idleMs });
    const path = pathOf(resource, draft.metadata.name) + (subresource ? `/${subresource}` : "");
    return this.#object({ method: "PUT", path, body, idleMs });
  }

  /** Server-side apply: sets the draft's fields, whatever is there. */
  apply(resource: Resource, draft: Draft, idleMs?: number): Promise<LiveObject> {
    return this.#object({
      idleMs,
      method: "PATCH",
      path: pathOf(resource, draft.metadata.name),
      query: { fieldManager: "hallpass", force: "true" },
      contentType: "application/apply-patch+yaml",
      body: typed(resource, draft),
    });
  }

  /** Takes an object through admission without storing it, and returns the warnings. */
  async dryRun(resource: Resource, draft: Draft): Promise<string[]> {
    const call = { method: "POST", path: pathOf(resource), query: { dryRun: "All" }, body: typed(resource, draft) };
    return (await this.call(call)).warnings;
  }

  /** With `resourceVersion`, only if the object is still at that. */
  async delete(resource: Resource, name: string, resourceVersion?: string): Promise<void> {
    const body = resourceVersion && { preconditions: { resourceVersion } };
    await this.call({ method: "DELETE", path: pathOf(resource, name), body }).catch(unlessNotFound);
  }

  /** `date` is the server's time, as its header has it. */
  async call(call: Call): Promise<{ body: unknown; warnings: string[]; date?: string }> {
    const response = await this.#accepted(call);
    const [warnings, { date }] = [response.headersDistinct.warning ?? [], response.headers];
    return { body: jsonOrNothing(await text(response)), warnings, date };
  }

  async #object(call: Call): Promise<LiveObject> {
    return liveObject.parse((await this.call(call)).body);
  }

  async #accepted(call: Call): Promise<IncomingMessage> {
    const finishReading = this.clock.startReading();
    const response = await this.send(call);
    const date = Date.parse(response.headers.date ?? "");
    if (date) finishReading(date, 1000);
    const status = response.statusCode ?? 0;
    if (status >= 200 && status < 300) return response;
    const body = await text(response);
    throw new ApiError(
      status,
      failure.safeParse(jsonOrNothing(body)).data?.message ?? `${call.path}: ${status} ${body.slice(0, 200)}`,
    );
  }
}

function typed({ apiVersion, kind }: Resource, draft: Draft) {
  return { apiVersion, kind, ...draft };
}
