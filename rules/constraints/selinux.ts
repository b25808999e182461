import { collect } from "../collections/lists.ts";
import { printable } from "../text/printable.ts";
import { type Constraint, celList } from "./constraint.ts";
import { fromSecurityContexts, inSecurityContexts } from "./security-contexts.ts";

const containerTypes = ["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"];

export const seLinux: Constraint = {
  exemption: "hallpass-selinux",
  limitedBy: "value",
  violations: (spec) =>
    fromSecurityContexts(spec, ({ seLinuxOptions: options }) =>
      collect(options && (["type", "user", "role"] as const), (part) => {
        const label = options?.[part];
        if (!label || (part === "type" && containerTypes.includes(label))) return undefined;
        return {
          field: `seLinuxOptions.${part}`,
          does: `sets SELinux ${part} ${printable(label)}`,
          value: `${part}=${label}`,
        };
      }),
    ),
  filter: inSecurityContexts(
    (it) => `has(${it}.seLinuxOptions) && (has(${it}.seLinuxOptions.user) || has(${it}.seLinuxOptions.role) ||
      !(${it}.seLinuxOptions.?type.orValue('') in ${celList(containerTypes)}))`,
  ),
};
