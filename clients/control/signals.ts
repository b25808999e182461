import { once, setMaxListeners } from "node:events";

export async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
}

/** A controller that also aborts when its parent does. */
export function within(parent: AbortSignal): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  if (parent.aborted) controller.abort();
  else parent.addEventListener("abort", () => controller.abort(), { signal: controller.signal });
  return controller;
}
