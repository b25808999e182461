import { resources } from "../../clients/kubernetes/resources.ts";
import { itemsAt, textAt } from "../../rules/documents/values.ts";
import type { EngineObject } from "../../rules/exclusions/exclusion.ts";
import { gatekeeperGroups } from "../../rules/exclusions/gatekeeper.ts";
import { kyvernoGroups } from "../../rules/exclusions/kyverno.ts";
import { printable } from "../../rules/text/printable.ts";
import type { OptionalReader } from "../workloads/optional-reader.ts";

const among =
  (...kinds: string[]) =>
  (kind: string) =>
    kinds.includes(kind);

/** Kyverno's and Gatekeeper's objects. An exception in one namespace can exempt another, so all of those are read. */
export async function engineObjects(reader: OptionalReader, namespace: string | undefined): Promise<EngineObject[]> {
  const policies = [
    ...(await reader.listGroup(kyvernoGroups.rules, among("ClusterPolicy", "Policy"), namespace)),
    ...(await reader.listGroup(kyvernoGroups.cel, (kind) => kind.endsWith("Policy"), namespace)),
  ];
  const constraints = await reader.listGroup(gatekeeperGroups.constraints, () => true);
  const forKyverno = async () => [
    ...(await reader.listGroup(kyvernoGroups.rules, among("PolicyException"))),
    ...(await reader.listGroup(kyvernoGroups.cel, among("PolicyException"))),
    ...(await kyvernoSettings(reader)),
  ];
  const forGatekeeper = async () => [
    ...(await reader.listGroup(gatekeeperGroups.templates, among("ConstraintTemplate"))),
    ...(await reader.listGroup(gatekeeperGroups.config, among("Config"))),
    ...(await reader.listGroup(gatekeeperGroups.mutations, () => true)),
  ];
  return [
    ...policies,
    ...(policies.length > 0 ? await forKyverno() : []),
    ...constraints,
    ...(constraints.length > 0 ? await forGatekeeper() : []),
  ];
}

/** Helm names the ConfigMap after the release, and the admission controller has that name in a variable. */
async function kyvernoSettings(reader: OptionalReader): Promise<EngineObject[]> {
  const labelSelector = "app.kubernetes.io/component=admission-controller";
  const deployments = (await reader.list({ resource: resources.deployments, labelSelector })) ?? [];
  const places = deployments.flatMap((deployment) =>
    itemsAt(deployment, ["spec", "template", "spec", "containers"])
      .flatMap((container) => itemsAt(container, ["env"]))
      .filter((variable) => textAt(variable, ["name"]) === "INIT_CONFIG")
      .map((variable) => ({
        namespace: deployment.metadata.namespace,
        name: textAt(variable, ["value"]) || "kyverno",
      })),
  );
  const found = [];
  for (const { namespace, name } of places.length > 0 ? places : [{ namespace: "kyverno", name: "kyverno" }]) {
    const objects = await reader.get({ ...resources.configMaps, namespace }, name);
    if (objects?.length === 0)
      reader.unread.push(`Kyverno's ConfigMap ${printable(`${namespace}/${name}`)} was not found`);
    found.push(...(objects ?? []));
  }
  return found;
}
