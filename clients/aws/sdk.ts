// The SDK's notice about future Node versions is ten lines of prose, in the middle of a log of JSON lines.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

/** The time to connect also counts the wait for a pooled socket, so the work queues alone limit what runs at once. */
export function requestHandler() {
  const agent = { keepAlive: true, maxSockets: Number.POSITIVE_INFINITY };
  return { connectionTimeout: 5000, httpAgent: agent, httpsAgent: agent };
}
