import type { FieldPath } from "../../../schemas/problem.ts";
import { formatField } from "../../documents/problems.ts";
import { childrenOf, isRecord, itemsAt, textAt } from "../../documents/values.ts";
import { podSpecFields } from "../pod-fields.ts";
import { describesPods, isObject } from "./find-templates.ts";

/** What a resource says of pods outside the templates that were read. */
export interface UnreadFields {
  /** Those that can give a pod a privilege. */
  privileges: FieldPath[];
  hasContainers: boolean;
}

const privilegeField =
  /^(privileged|allowPrivilegeEscalation|host(Network|PID|IPC|Process|Paths?|Ports?)|sysctls|procMount|seLinuxOptions|cephfs|flexVolume|gitRepo|iscsi|rbd|podSpecPatch|cdi\.k8s\.io\/.*|container\.apparmor\..*)$/i;
const containerField = /(containers?|image|podSpec|podTemplate|securityContext)$/i;

/** `specPaths` are those of the pods' specs that were read. */
export function unreadFieldsOf(resource: Record<string, unknown>, specPaths: readonly FieldPath[]): UnreadFields {
  const specs = new Set(specPaths.map(formatField));
  const metadata = new Set(specPaths.map((path) => formatField([...path.slice(0, -1), "metadata"])));
  const found: UnreadFields = { privileges: [], hasContainers: false };
  function visit(value: unknown, path: FieldPath): void {
    if (typeof value !== "object" || (isObject(value) && describesPods(value))) return;
    const here = formatField(path);
    if (metadata.has(here)) return;
    for (const [step, child] of childrenOf(value)) {
      const key = String(step);
      // An operator's own settings can sit among a pod's fields, and are not judged with them.
      if (specs.has(here) && podSpecFields.has(key)) continue;
      if (isObject(value) && (key === "status" || (key === "metadata" && value.kind !== "Pod"))) continue;
      if (containerField.test(key)) found.hasContainers = true;
      if (bearsPrivilege(key, child)) found.privileges.push([...path, step]);
      else visit(child, [...path, step]);
    }
  }
  visit(resource, []);
  return found;
}

/** A value of the wrong type counts, since it may be a parameter that is filled in later. */
function bearsPrivilege(key: string, value: unknown): boolean {
  if (key === "capabilities") return itemsAt(value, ["add"]).length > 0;
  if (key === "runAsUser") return value === 0;
  if (key === "seccompProfile" || key === "appArmorProfile")
    return !/^(RuntimeDefault|Localhost)$/.test(textAt(value, ["type"]) ?? "RuntimeDefault");
  const isEmpty = isRecord(value) || Array.isArray(value) ? childrenOf(value).length === 0 : !value;
  return privilegeField.test(key) && !isEmpty;
}
