import type { MachineSettings } from "../../schemas/config/agent-config.ts";
import { type Machine, machineUserPrefix } from "../../schemas/kubernetes/machines.ts";
import { textAt } from "../documents/values.ts";

export type FindMachine = (name: string) => Machine | undefined;

/** Nothing for one that is being deleted. Its pool is never read from the Node, which its agent can edit. */
export function readMachine(
  object: unknown,
  { api, poolLabel }: Pick<MachineSettings, "api" | "poolLabel">,
): Machine | undefined {
  const at = (...path: string[]) => textAt(object, path) || undefined;
  const name = at("metadata", "name");
  if (!name || at("metadata", "deletionTimestamp")) return undefined;
  const node = api === "gardener" ? at("metadata", "labels", "node") : at("status", "nodeRef", "name");
  return { name, node, pool: at("metadata", "labels", poolLabel) };
}

export function machineOfUser(user: string, find: FindMachine): Machine | undefined {
  return user.startsWith(machineUserPrefix) ? find(user.slice(machineUserPrefix.length)) : undefined;
}
