import type { WorkloadKind } from "../../schemas/kubernetes/workload.ts";
import { objectName } from "../../schemas/names.ts";
import { childrenOf, itemsAt, textAt, valueAt } from "../documents/values.ts";
import { unique } from "../text/order.ts";
import { containerLists } from "../workload/workload.ts";

// A workload's inputs are the ConfigMaps and Secrets that it takes in.

export function inputKey(namespace: string, kind: string, name: string): string {
  return `${namespace}/${kind}/${name}`;
}

export function namespaceOfInput(key: string): string {
  return key.slice(0, key.indexOf("/"));
}

type Reference = [kind: "ConfigMap" | "Secret", name: string | undefined];

/** Whether or not they exist. A pull secret is none, since it cannot change what an image's name leads to. */
export function inputsOf({ kind, template }: WorkloadKind, object: unknown): string[] {
  const namespace = textAt(object, ["metadata", "namespace"]) ?? "default";
  const spec = valueAt(object, [...template, "spec"]);
  const references = [
    ...containerLists.flatMap((list) => itemsAt(spec, [list])).flatMap(inContainer),
    ...itemsAt(spec, ["volumes"]).flatMap(inVolume),
  ];
  // A Pod has its token's volume already, and a template's pods will be given one.
  if (kind !== "Pod" && valueAt(spec, ["automountServiceAccountToken"]) !== false)
    references.push(["ConfigMap", "kube-root-ca.crt"]);
  // No object can have a name that is not valid, and such a name must not reach an expression.
  return unique(
    references.flatMap(([kind, name]) =>
      name && objectName.safeParse(name).success ? inputKey(namespace, kind, name) : [],
    ),
  );
}

function inContainer(container: unknown): Reference[] {
  return [
    ...itemsAt(container, ["env"]).flatMap((it) =>
      named(valueAt(it, ["valueFrom"]), "configMapKeyRef", "secretKeyRef"),
    ),
    ...itemsAt(container, ["envFrom"]).flatMap((it) => named(it, "configMapRef", "secretRef")),
  ];
}

function inVolume(volume: unknown): Reference[] {
  return [
    ["ConfigMap", textAt(volume, ["configMap", "name"])],
    ...itemsAt(volume, ["projected", "sources"]).flatMap((it) => named(it, "configMap", "secret")),
    ...childrenOf(volume).flatMap(([, source]) =>
      [["secretName"], ["secretRef", "name"], ["nodePublishSecretRef", "name"]].map(
        (path): Reference => ["Secret", textAt(source, path)],
      ),
    ),
  ];
}

function named(parent: unknown, configMap: string, secret: string): Reference[] {
  return [
    ["ConfigMap", textAt(parent, [configMap, "name"])],
    ["Secret", textAt(parent, [secret, "name"])],
  ];
}
