import { itemsAt, textAt } from "../../documents/values.ts";
import { groupOf } from "../api-groups.ts";

type Resource = Record<string, unknown>;

/** What a Rollout takes a template from. */
export function workloadRefOf(resource: Resource): { kind: string; name: string } | undefined {
  const [kind, name] = ["kind", "name"].map((field) => textAt(resource, ["spec", "workloadRef", field]));
  const isRollout = resource.kind === "Rollout" && groupOf(resource.apiVersion) === "argoproj.io";
  return isRollout && kind && name ? { kind, name } : undefined;
}

/** Whether a reference is all that it has. Argo writes a template without containers beside one. */
export function onlyRefers(resource: Resource): boolean {
  const containers = itemsAt(resource, ["spec", "template", "spec", "containers"]);
  return workloadRefOf(resource) !== undefined && containers.length === 0;
}
