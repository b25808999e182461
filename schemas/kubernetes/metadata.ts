import * as z from "zod";
import { objectName } from "../names.ts";

/** Labels or annotations. Kubernetes reads a key with no value as the empty string. */
export const stringMap = z.record(z.string(), z.string().default(""));

const setByTheServer = z.unknown().optional();

/** Metadata as people write it, or as `kubectl get -o yaml` prints it. Only the first three fields are kept. */
export const documentMetadata = z
  .strictObject({
    name: objectName,
    labels: stringMap.optional(),
    annotations: stringMap.optional(),
    namespace: z.string().optional(),
    creationTimestamp: setByTheServer,
    deletionGracePeriodSeconds: setByTheServer,
    deletionTimestamp: setByTheServer,
    finalizers: setByTheServer,
    generateName: setByTheServer,
    generation: setByTheServer,
    managedFields: setByTheServer,
    ownerReferences: setByTheServer,
    resourceVersion: setByTheServer,
    selfLink: setByTheServer,
    uid: setByTheServer,
  })
  .transform(({ name, labels, annotations }): DocumentMetadata => ({ name, labels, annotations }));

export interface DocumentMetadata {
  name: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}
