import { once } from "node:events";
import { loopback } from "../../infra/processes/ports.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { readPipelineConfig } from "../config/read.ts";
import { type FleetOptions, fleetConfigFile } from "../fleet/connect.ts";
import { note, print } from "../output/print.ts";
import { untilInterrupted } from "../process/interruption.ts";
import { LiveFleet } from "../ui/live-fleet.ts";
import { createPageServer } from "../ui/server.ts";

export async function ui({ port, ...options }: FleetOptions & { port: number }): Promise<void> {
  const path = fleetConfigFile(options);
  await readPipelineConfig(path);
  const fleet = new LiveFleet();
  const server = createPageServer(fleet);
  await once(server.listen(port, loopback), "listening").catch((cause: unknown) => {
    throw new HallpassError(
      "usage",
      `Cannot listen on port ${port}: ${messageOf(cause)}. Give another --port, or none.`,
      { cause },
    );
  });
  const address = server.address();
  return untilInterrupted(async (signal) => {
    print(`http://${loopback}:${typeof address === "object" ? address?.port : port}/`);
    note("The fleet's page is at that address. Ctrl-C stops it.");
    await fleet.run(path, signal).finally(() => server.close().closeAllConnections());
  });
}
