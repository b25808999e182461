import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { onTestFinished, vi } from "vitest";

/** Until the test ends, time moves only by `vi.advanceTimersByTimeAsync`. vitest's own fakes leave out what `pause` uses. */
export function useFakeClock() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance", "Date"] });
  const sleep = vi.spyOn(timers, "setTimeout").mockImplementation(
    (ms, _, { signal }) =>
      new Promise((resolve, reject) => {
        signal?.throwIfAborted();
        const stop = () => reject(signal.reason);
        signal?.addEventListener("abort", stop);
        setTimeout(() => resolve(signal?.removeEventListener("abort", stop)), ms);
      }),
  );
  syncBuiltinESMExports();
  onTestFinished(() => {
    sleep.mockRestore();
    syncBuiltinESMExports();
    vi.useRealTimers();
  });
}
