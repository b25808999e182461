import { setMaxListeners } from "node:events";
import { silentLog } from "../../clients/logs/silent.ts";
import { Connection } from "../../clients/nats/connection.ts";
import { openWorkspace, runCleanUps } from "../../infra/local/stack.ts";
import { Scratch } from "./scratch.ts";

/** A place to start single servers. `close` stops them, and runs what was given to `defer`. */
export function testWorkspace(scratch = new Scratch()) {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const cleanUps = [() => scratch.remove()];
  const workspace = openWorkspace(
    { dir: scratch.root, progress: () => undefined, signal: controller.signal },
    cleanUps,
  );
  return {
    ...workspace,
    defer: (cleanUp) => cleanUps.push(cleanUp),
    async connect(url: string, credentials: string, inboxPrefix?: string) {
      const connection = await Connection.open(
        { url, credentials },
        { name: "test", inboxPrefix, log: silentLog, signal: workspace.signal },
      );
      cleanUps.push(() => connection.close());
      return connection;
    },
    async close() {
      controller.abort();
      await runCleanUps(cleanUps);
    },
  };
}
