import { Gaxios, type GaxiosOptions } from "gaxios";
import teenyAgents from "teeny-request/build/src/agents.js";
import { agentFor } from "./agent.ts";
import { hasProxy } from "./settings.ts";

let isRouted = false;

/**
 * Google's SDK asks for objects with teeny-request, and for tokens with gaxios. Each reads the proxy variables in its
 * own way, and both would send loopback and the metadata server to the proxy. No option of the SDK reaches all of
 * their requests, so their choice of agent is replaced for the whole process.
 */
export function routeGoogleSdk(): void {
  if (isRouted || !hasProxy()) return;
  isRouted = true;
  // Both pass the agent to node-fetch, which calls a function again after each redirect.
  Object.assign(teenyAgents, { getAgent: () => agentFor });
  const { request } = Gaxios.prototype;
  Gaxios.prototype.request = function <T>(options?: GaxiosOptions) {
    return (request<T>).call(this, { ...options, agent: agentFor });
  };
}
