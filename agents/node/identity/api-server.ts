import { jsonOrNothing } from "../../../clients/json.ts";
import { ApiError, unlessNotFound } from "../../../clients/kubernetes/api-error.ts";
import { pathOf, type Resource } from "../../../clients/kubernetes/resources.ts";
import { isRecord, textAt } from "../../../rules/documents/values.ts";
import { printable } from "../../../rules/text/printable.ts";
import type { Credential, HttpsClient } from "../runtime/https.ts";

export type ApiServer = ReturnType<typeof apiServer>;

/** The few calls that a machine makes, as one user. The Kubernetes library would add 40 MB to each node. */
export function apiServer(client: HttpsClient, credential: () => Credential) {
  async function call(method: string, path: string, content?: object, contentType?: string): Promise<unknown> {
    const body = content && JSON.stringify(content);
    const { status, text } = await client({ method, path, credential, body, contentType });
    const answer = jsonOrNothing(text);
    if (status >= 200 && status < 300 && isRecord(answer)) return answer;
    const why = printable(textAt(answer, ["message"]) ?? text, 500);
    throw new ApiError(status, `the API server answered ${status}: ${why}`);
  }
  return {
    /** From the API server's cache, which spares etcd a read for each node. Nothing, if there is no such object. */
    get: (resource: Resource, name: string) =>
      call("GET", `${pathOf(resource, name)}?resourceVersion=0`).catch(unlessNotFound),
    /** Replaces the object if it is still at `resourceVersion`, or without one creates it. */
    put(resource: Resource, name: string, spec: object, resourceVersion?: unknown) {
      const body = { apiVersion: resource.apiVersion, kind: resource.kind, metadata: { name, resourceVersion }, spec };
      return resourceVersion ? call("PUT", pathOf(resource, name), body) : call("POST", pathOf(resource), body);
    },
    patch: (resource: Resource, name: string, changes: object) =>
      call("PATCH", pathOf(resource, name), changes, "application/merge-patch+json"),
  };
}
