import type { Log } from "./log.ts";

const ignore = () => undefined;

/** It has a file of its own, so that a command which logs nothing does not load the logger. */
export const silentLog: Log = { debug: ignore, info: ignore, warn: ignore, error: ignore };
