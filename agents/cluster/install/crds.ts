import * as z from "zod";
import type { Draft } from "../../../clients/kubernetes/resources.ts";
import { allowlistBody } from "../../../schemas/documents/allowlist.ts";
import { synchronizerSpec, synchronizerStatus } from "../../../schemas/documents/synchronizer.ts";
import { gkeGroup, managedByLabel, viewAnnotation } from "../../../schemas/kubernetes/markers.ts";

/** The two CustomResourceDefinitions, made from the same schemas that read the files. */
export function customResourceDefinitions(): Draft[] {
  const annotation = (key: string) => `.metadata.annotations.${key.replaceAll(".", "\\.")}`;
  const ready = (field: string) => `.status.conditions[?(@.type=="Ready")].${field}`;
  return [
    definition("WorkloadAllowlist", allowlistBody, {
      Source: annotation(viewAnnotation.source),
      Path: annotation(viewAnnotation.path),
      Reason: annotation("hallpass.io/reason"),
    }),
    definition(
      "AllowlistSynchronizer",
      z.object({ spec: synchronizerSpec.optional(), status: synchronizerStatus.optional() }),
      {
        Ready: ready("status"),
        Message: ready("message"),
      },
    ),
  ];
}

function definition(kind: string, body: z.ZodObject, columns: Record<string, string>): Draft {
  const singular = kind.toLowerCase();
  return {
    metadata: { name: `${singular}s.${gkeGroup}`, labels: { [managedByLabel]: "hallpass" } },
    spec: {
      group: gkeGroup,
      scope: "Cluster",
      names: { kind, listKind: `${kind}List`, singular, plural: `${singular}s` },
      versions: [
        {
          name: "v1",
          served: true,
          storage: true,
          schema: { openAPIV3Schema: structuralSchema(body) },
          subresources: "status" in body.shape ? { status: {} } : undefined,
          additionalPrinterColumns: [
            ...Object.entries(columns).map(([name, jsonPath]) => ({ name, type: "string", jsonPath })),
            { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
          ],
        },
      ],
    },
  };
}

/** Kubernetes forbids `additionalProperties: false`, and refuses or prunes unknown fields by itself. */
function structuralSchema(body: z.ZodObject): unknown {
  return z.toJSONSchema(body, {
    target: "openapi-3.0",
    override({ jsonSchema }) {
      if (jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
    },
  });
}
