import { readFileSync } from "node:fs";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import { jetStreamCatalog, jetStreamState } from "../../clients/nats/store.ts";
import { isListening } from "../../infra/processes/ports.ts";
import { KiB } from "../../schemas/limits.ts";
import { subjects } from "../../schemas/nats/subjects.ts";

/** Restarts the NATS of `startNats` with a storage limit. Limits never shrink, so make it small before any stream exists. */
export async function limitNats({ folder, processes }, nats, bytes: number) {
  const config = readFileSync(folder.path("nats/server.conf"), "utf8");
  const limited = config.replace(/^jetstream: \{( max_file_store: \d+,)?/m, `jetstream: { max_file_store: ${bytes},`);
  folder.write("nats/server.conf", limited);
  await processes.stop("nats");
  processes.start("nats");
  await processes.waitUntil("nats", () => isListening(Number(new URL(nats.url).port)));
}

/** Each way to fill NATS, as the pipeline writes. No function consumes these subjects, so what is stored stays. */
export async function floodsOn(connection) {
  const [bus, state, catalog] = [
    jetStreamBus(connection),
    await jetStreamState(connection),
    await jetStreamCatalog(connection),
  ];
  return {
    events: (data, at) => bus.publish(subjects.events("admitted", `flood-${at}`), data),
    reports: (data, at) => bus.publish(subjects.reports(`flood-${at}`, "flood"), data),
    deadLetters: (data) => bus.publish(subjects.deadLetters("flood"), data),
    work: (data) => bus.publish("hallpass.work.flood", data),
    runtimeEvents: (data) => bus.publish(subjects.runtimeEvents("flood"), data),
    state: (data, at) => state.put(`builds.flood-${at}`, data, 0),
    catalog: (data, at) => catalog.put(`files.flood.${at}`, data, 0),
  };
}

/** Sends so many bytes, or fills every gap if it is refused sooner. Gives the last refusal. */
export async function flood(send, bytes: number): Promise<Error | undefined> {
  let [sent, at, refusal] = [0, 0, undefined];
  for (const size of [200 * KiB, 8 * KiB, 200]) {
    try {
      for (; sent < bytes; sent += size) await send(Buffer.alloc(size, " "), at++);
    } catch (error) {
      refusal = error;
    }
  }
  return refusal;
}
