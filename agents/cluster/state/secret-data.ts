import type * as z from "zod";
import { jsonOrNothing } from "../../../clients/json.ts";
import { type Draft, type Resource, resources } from "../../../clients/kubernetes/resources.ts";
import { textAt } from "../../../rules/documents/values.ts";
import { managedByLabel } from "../../../schemas/kubernetes/markers.ts";

export function secretsIn(namespace: string): Resource {
  return { ...resources.secrets, namespace };
}

/** A Secret of our own. A value that is not bytes is written as JSON. */
export function ownSecret(name: string, values: Record<string, object | undefined>, labels = {}): Draft {
  const encode = (value: object) =>
    Buffer.from(value instanceof Uint8Array ? value : JSON.stringify(value)).toString("base64");
  return {
    metadata: { name, labels: { ...labels, [managedByLabel]: "hallpass" } },
    data: Object.fromEntries(Object.entries(values).map(([key, value]) => [key, value && encode(value)])),
  };
}

export function bytesIn(secret: Draft | undefined, key: string): Buffer | undefined {
  const text = textAt(secret, ["data", key]);
  return text ? Buffer.from(text, "base64") : undefined;
}

/** Nothing, if it is missing or damaged. */
export function jsonIn<T>(secret: Draft | undefined, key: string, schema: z.ZodType<T>): T | undefined {
  const bytes = bytesIn(secret, key);
  return bytes && schema.safeParse(jsonOrNothing(bytes.toString())).data;
}
