import { once } from "../../../clients/control/once.ts";
import type { AgentRole } from "../../../schemas/config/agent-roles.ts";
import type { Ports } from "../runtime/ports.ts";
import { EnforcedWorkloads } from "./enforced-workloads.ts";
import { InstalledCache } from "./installed-cache.ts";
import { Pods } from "./pods.ts";
import { type Workloads, watchWorkloads } from "./workloads.ts";

export interface ProcessPorts extends Ports {
  roles: readonly AgentRole[];
  /** The caches that roles in one process share. Each starts when a role first asks for it. Roles otherwise meet only in the API server. */
  shared: { pods(): Pods; workloads(): Workloads; installed(): InstalledCache; enforced(): EnforcedWorkloads };
}

export function withSharedCaches(ports: Ports, roles: readonly AgentRole[]): ProcessPorts {
  const pods = once(() => new Pods(ports, roles));
  const shared = {
    pods,
    workloads: once(() => watchWorkloads(pods(), ports)),
    installed: once(() => new InstalledCache(ports)),
    enforced: once(() => new EnforcedWorkloads(ports)),
  };
  return { ...ports, roles, shared };
}
