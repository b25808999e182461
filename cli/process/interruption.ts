import { setMaxListeners } from "node:events";

/** Runs a long-lived command until it returns. Being told to stop is its normal end, at whatever point it comes. */
export async function untilInterrupted(run: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  // A second signal is ignored too: npm passes on the Ctrl-C that the terminal has already delivered.
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => controller.abort());
  try {
    await run(controller.signal);
  } catch (error) {
    if (!controller.signal.aborted) throw error;
  }
}
