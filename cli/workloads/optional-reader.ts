import { ApiError, type KubeApi, type Scope } from "../../clients/kubernetes/api.ts";
import { resourcesOfGroup, type ServedResource } from "../../clients/kubernetes/discovery.ts";
import type { LiveObject, Resource } from "../../clients/kubernetes/resources.ts";
import { printable } from "../../rules/text/printable.ts";
import { groupOf } from "../../rules/workload/api-groups.ts";

export type TypedObject = LiveObject & { apiVersion: string; kind: string };

/** Reads what a cluster need not have, and a user need not have the right to. A refusal is noted, and ends nothing. */
export class OptionalReader {
  /** A line for each refusal. */
  readonly unread: string[] = [];
  readonly #api: KubeApi;
  readonly #served = new Map<string, ServedResource[]>();

  constructor(api: KubeApi) {
    this.#api = api;
  }

  /** A group's kinds. There are none if it is not installed. */
  async served(group: string): Promise<ServedResource[]> {
    const served =
      this.#served.get(group) ?? (await this.#attempt(group, () => resourcesOfGroup(this.#api, group))) ?? [];
    this.#served.set(group, served);
    return served;
  }

  /** The objects of a group's wanted kinds. `namespace` limits those kinds that have one. */
  async listGroup(group: string, isWanted: (kind: string) => boolean, namespace?: string): Promise<TypedObject[]> {
    const served = await this.served(group);
    const lists = [];
    for (const it of served.filter(({ kind }) => isWanted(kind)))
      lists.push((await this.list({ resource: { ...it, namespace: it.isNamespaced ? namespace : undefined } })) ?? []);
    return lists.flat();
  }

  /** Nothing, if it is refused. */
  list(scope: Scope): Promise<TypedObject[] | undefined> {
    const { apiVersion, kind } = scope.resource;
    return this.#attempt(nameOf(scope.resource), async () => {
      const objects: TypedObject[] = [];
      await this.#api.list(scope, (object) => objects.push({ ...object, apiVersion, kind }));
      return objects;
    });
  }

  /** As a list that is empty if there is no such object. */
  get(resource: Resource, name: string): Promise<TypedObject[] | undefined> {
    const { apiVersion, kind, namespace } = resource;
    return this.#attempt(`${kind} ${namespace ? `${namespace}/` : ""}${name}`, async () => {
      const object = await this.#api.get(resource, name);
      return object ? [{ ...object, apiVersion, kind }] : [];
    });
  }

  async #attempt<T>(what: string, read: () => Promise<T>): Promise<T | undefined> {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const why = error.status === 403 ? "you lack the right" : printable(error.message, 400);
      this.unread.push(`${printable(what, 400)} cannot be read: ${why}`);
      return undefined;
    }
  }
}

function nameOf({ apiVersion, plural }: Resource): string {
  return [plural, groupOf(apiVersion)].filter(Boolean).join(".");
}
