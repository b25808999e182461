import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, renameSync, statSync } from "node:fs";
import { connect, type Server } from "node:net";
import { dirname, join } from "node:path";
import type { RunnerPorts } from "../../../clients/control/controller.ts";

const checkIntervalMs = 1000;

/**
 * Listens at a path, taking it from any earlier agent. Two run at once during a switch, so it closes the server and
 * returns when a later one has taken the path and stopped, as well as when the signal aborts.
 */
export async function holdSocket(server: Server, path: string, { clock, log, signal }: RunnerPorts): Promise<void> {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  // A server removes the name that it listened on when it closes, and by then `path` may be another's.
  const draft = join(dirname(path), `.${randomBytes(4).toString("hex")}`);
  // The file is made during this call, so it is never open to others.
  const mask = process.umask(0o177);
  server.listen(draft);
  process.umask(mask);
  await once(server, "listening");
  const { ino } = statSync(draft);
  renameSync(draft, path);
  log.info({ socket: path }, "the runtime wrapper can ask");
  do await clock.sleep(checkIntervalMs, signal);
  while (!signal.aborted && (statSync(path, { throwIfNoEntry: false })?.ino === ino || (await isAnswered(path))));
  server.close();
}

async function isAnswered(path: string): Promise<boolean> {
  const socket = connect(path);
  const isConnected = await once(socket, "connect").then(
    () => true,
    () => false,
  );
  socket.destroy();
  return isConnected;
}
