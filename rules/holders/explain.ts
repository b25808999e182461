import { annotation, gkeGroup } from "../../schemas/kubernetes/markers.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { requesterItem } from "../allowlist/requesters.ts";
import { sha256 } from "../catalog/keys.ts";
import { printable } from "../text/printable.ts";
import { shellWord } from "../text/shell.ts";
import { isBuiltInController } from "./controllers.ts";
import { serviceAccountIn } from "./holders.ts";

/** How the difference starts when nothing is wrong but who asked. */
export const requesterField = "requester:";

export function requesterDifference(username: string, allowlist: Allowlist | undefined): string {
  const lack = allowlist ? `does not hold allowlist ${allowlist.name}` : "may not use every allowlist";
  return `${requesterField} ${printable(username, 400)} ${lack}`;
}

/** `summary` says what needs a holder. Without an allowlist, there is none that the requester could hold. */
export function explainNonHolder(summary: string, username: string, allowlist: Allowlist | undefined): string[] {
  return [
    summary,
    `  [denied by holders] ${requesterDifference(username, allowlist)}`,
    ...(allowlist
      ? remediesFor(username, allowlist)
      : ["No allowlist covers this. Ask a cluster administrator, or someone who has this right in every namespace."]),
  ];
}

export function remediesFor(username: string, { name, terms }: Allowlist): string[] {
  // Anyone who can edit a workload can steer its controller, so that must never become a holder.
  if (isBuiltInController(username)) return ["Have a holder make this change, as with kubectl rollout undo."];
  const items = [...(terms.requesters?.items ?? []), requesterItem(username)];
  const role = `hallpass-use-${name}`;
  const account = serviceAccountIn(username);
  const subject = account ? `serviceaccount=${account.namespace}:${account.name}` : `user=${username}`;
  return [
    `To make the requester a holder, upload ${name} with this annotation:`,
    `  ${annotation.requesters}: ${printable(JSON.stringify(items.join(", ")), Number.POSITIVE_INFINITY)}`,
    "Or have a cluster administrator run:",
    // kubectl refuses the verb `use` for any resource that it is given by name.
    `  kubectl create clusterrole ${shellWord(role)} --verb=use --resource='*.${gkeGroup}' --resource-name=${shellWord(name)}`,
    `  kubectl create clusterrolebinding ${shellWord(`${role}-${sha256(username).slice(0, 8)}`)} --clusterrole=${shellWord(role)} --${shellWord(subject)}`,
  ];
}
