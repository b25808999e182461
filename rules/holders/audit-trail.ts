import type { Enforcement } from "../../schemas/config/agent-config.ts";
import type { UserInfo } from "../../schemas/kubernetes/admission-review.ts";
import type { HallpassEvent } from "../../schemas/messages/events.ts";
import { hasAddons, isFromAddonManager } from "../admission/addons.ts";
import type { Decision } from "../admission/decide.ts";
import { compareText } from "../text/order.ts";
import { describeWorkload } from "../workload/workload.ts";
import { isBuiltInController } from "./controllers.ts";
import { requesterField } from "./explain.ts";
import { serviceAccountIn } from "./holders.ts";

export const auditEvents = ["admitted", "connection", "denied"] as const;
export type AuditEvent = HallpassEvent<(typeof auditEvents)[number]>;

/** What someone has done that now takes a holder. */
export interface Usage {
  user: string;
  /** To hold one is enough. There is none for a workload that got in without. */
  allowlists: string[];
  workloads: Set<string>;
  lastSeen: string;
}

/** Gathers the audit trail by requester and allowlist, without Kubernetes' controllers and the add-on managers. */
export class AuditTrail {
  readonly #enforcement: Enforcement;
  readonly #today: ReadonlyMap<string, Decision>;
  readonly #usages = new Map<string, Usage>();

  /** `today` has the verdict on each live workload, by its description. */
  constructor(enforcement: Enforcement, today: ReadonlyMap<string, Decision>) {
    this.#enforcement = enforcement;
    this.#today = today;
  }

  get usages(): Usage[] {
    return [...this.#usages].sort(([a], [b]) => compareText(a, b)).map(([, usage]) => usage);
  }

  add(event: AuditEvent): void {
    const { user, workload } = event.data;
    const allowlists = this.#allowlistsOf(event);
    if (!user || !allowlists || isBuiltInController(user)) return;
    if (isFromAddonManager(this.#enforcement, { ...workload, userInfo: { username: user } })) return;
    const key = JSON.stringify([user, allowlists]);
    const usage = this.#usages.get(key) ?? { user, allowlists, workloads: new Set(), lastSeen: event.time };
    usage.workloads.add(describeWorkload(workload));
    if (event.time > usage.lastSeen) usage.lastSeen = event.time;
    this.#usages.set(key, usage);
  }

  #allowlistsOf({ type, data }: AuditEvent): string[] | undefined {
    if (type === "io.hallpass.admitted.v1") return [data.allowlist];
    if (type === "io.hallpass.connection.v1") return data.permitted ? data.allowlists : undefined;
    if (data.mode !== "enforce" && data.closest && data.differences[0]?.startsWith(requesterField))
      return [data.closest];
    if (data.mode !== "audit" || !hasAddons(this.#enforcement, data.workload.namespace)) return undefined;
    const decision = this.#today.get(describeWorkload(data.workload));
    return decision?.allowed ? decision.allowlist && [decision.allowlist.name] : [];
  }
}

/** An event names no groups. A service account's follow from its name, and a person's cannot be known. */
export function identityOf(username: string): UserInfo {
  const account = serviceAccountIn(username);
  const groups = account ? ["system:serviceaccounts", `system:serviceaccounts:${account.namespace}`] : [];
  return { username, groups: [...groups, "system:authenticated"] };
}
