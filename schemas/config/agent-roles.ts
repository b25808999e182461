/** The jobs of the cluster agent. They can share a process, or each have its own. */
export const agentRoles = ["admission", "sync", "gateway", "authorizer"] as const;
export type AgentRole = (typeof agentRoles)[number];
