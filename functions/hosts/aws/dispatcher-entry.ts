import { setMaxListeners } from "node:events";
import { createLog } from "../../../clients/logs/log.ts";
import { readDeployment, Unpacker } from "./deployment.ts";
import { runDispatcher } from "./dispatcher.ts";

const stop = new AbortController();
setMaxListeners(0, stop.signal);
process.on("SIGTERM", () => stop.abort());

const { config } = await new Unpacker(readDeployment(import.meta.dirname)).unpack();
await runDispatcher(config, createLog("dispatcher"), stop.signal).catch((error: unknown) => {
  if (!stop.signal.aborted) throw error;
});
