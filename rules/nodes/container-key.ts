import { sha256 } from "../catalog/keys.ts";

/** Stands for a container that has no id yet, so that the gateway need tell a node no name. */
export function keyOfContainer(pod: string, name: string): string {
  return sha256(`${pod}/${name}`).slice(0, 16);
}
