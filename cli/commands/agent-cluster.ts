import { setFlagsFromString } from "node:v8";
import { runClusterAgent } from "../../agents/cluster/agent.ts";
import { createLog } from "../../clients/logs/log.ts";
import { type AgentRole, agentRoles } from "../../schemas/config/agent-roles.ts";
import { readAgentConfig } from "../config/read.ts";
import { invalidFile } from "../files/problems.ts";
import { untilInterrupted } from "../process/interruption.ts";

export async function agentCluster(options: { config: string; role?: AgentRole[] }): Promise<void> {
  const config = await readAgentConfig(options.config);
  const configured = agentRoles.filter((role) => config[role]);
  const roles =
    options.role ??
    (configured.length > 0 ? configured : agentRoles.filter((role) => role === "admission" || role === "sync"));

  const missing = roles.filter((role) => !config[role]);
  if (missing.length > 0) {
    throw invalidFile(
      options.config,
      missing.map((field) => ({ field, message: "missing", remedy: "Add it to run that role." })),
    );
  }
  // Long polls, and pages of a listing, outlive the young heap. Left to itself, V8 lets the old one fill with them to several
  // times what is live.
  setFlagsFromString("--heap-growing-percent=30");
  // Long polls also leave half-empty pages among the connections. Compacting those would pause a role that answers the API server.
  if (roles.every((role) => role === "gateway")) setFlagsFromString("--optimize-for-size");
  return untilInterrupted((signal) => runClusterAgent(config, roles, createLog("cluster-agent"), signal));
}
