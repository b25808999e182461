import * as z from "zod";
import type { KubeApi } from "./api.ts";
import { unlessNotFound } from "./api-error.ts";
import type { Resource } from "./resources.ts";

const version = z.object({ groupVersion: z.string() });
const apiGroup = z.object({ versions: z.array(version), preferredVersion: version.optional() });
const resourceList = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});

export interface ServedResource extends Resource {
  isNamespaced: boolean;
}

/** Each kind of an API group, in the preferred version if that has it. There are none if the group is not installed. */
export async function resourcesOfGroup(api: KubeApi, group: string): Promise<ServedResource[]> {
  const found = await api.call({ path: `/apis/${group}` }).catch(unlessNotFound);
  if (!found) return [];
  const { versions, preferredVersion } = apiGroup.parse(found.body);
  const byKind = new Map<string, ServedResource>();
  for (const apiVersion of new Set([preferredVersion ?? [], versions].flat().map((it) => it.groupVersion))) {
    const { resources } = resourceList.parse((await api.call({ path: `/apis/${apiVersion}` })).body);
    for (const { name, kind, namespaced } of resources)
      if (!name.includes("/") && !byKind.has(kind))
        byKind.set(kind, { apiVersion, kind, plural: name, isNamespaced: namespaced });
  }
  return [...byKind.values()];
}
