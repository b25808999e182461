import { agents, tunnelMs } from "../proxy/agent.ts";
import { hasProxy } from "../proxy/settings.ts";

// The SDK's notice about future Node versions is ten lines of prose, in the middle of a log of JSON lines.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

interface Timeouts {
  socketTimeout?: number;
  requestTimeout?: number;
  throwOnRequestTimeout?: boolean;
}

const connectMs = 5000;

/** The settings that say how a client reaches AWS. */
export function transport(timeouts: Timeouts = {}) {
  if (!hasProxy()) {
    // The time to connect also counts the wait for a pooled socket, so the work queues alone limit what runs at once.
    const agent = { keepAlive: true, maxSockets: Number.POSITIVE_INFINITY };
    return { requestHandler: { connectionTimeout: connectMs, httpAgent: agent, httpsAgent: agent, ...timeouts } };
  }
  // A tunnel's own time-out must come first, since its error names the proxy.
  const requestHandler = { connectionTimeout: tunnelMs + connectMs, ...agents, ...timeouts };
  // STS inherits a client's handler. SSO takes only the one in `clientConfig`.
  return { requestHandler, clientConfig: { requestHandler } };
}
