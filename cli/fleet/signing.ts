import { existsSync } from "node:fs";
import { userInfo } from "node:os";
import { silentLog } from "../../clients/logs/silent.ts";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import { jetStreamCatalog, jetStreamState } from "../../clients/nats/store.ts";
import { createMissingStreams } from "../../clients/nats/streams.ts";
import { readPipelineKeys } from "../../functions/hosts/keys.ts";
import { publishKeyList } from "../../functions/reconcile/settings.ts";
import type { StepClients } from "../../functions/rollouts/change.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { shownPath } from "../files/read.ts";
import { withConnection } from "./connect.ts";
import { FleetReader } from "./reader.ts";

// For the commands that sign what they do, and so need no worker and no bucket.

export interface AuthorOptions {
  reason?: string;
  by?: string;
}

export function authorOf({ reason = "", by = whoami() }: AuthorOptions): { by: string; reason: string } {
  if (reason.length > 1000 || by.length > 200)
    throw new HallpassError("usage", "Keep --reason to 1,000 characters, and --by to 200.");
  return { by, reason: reason.trim() };
}

/** A container's user may have no name. */
function whoami(): string {
  try {
    return userInfo().username;
  } catch {
    return "unknown";
  }
}

/** The pipeline's key or its credential, if that is not on this machine. */
export function missingForSigning({ keys, nats }: PipelineConfig): string | undefined {
  const missing = [keys.signing, keys.list, nats.credentials].find((file) => file && !existsSync(file));
  return missing && shownPath(missing);
}

/** `doing` starts the message for a machine that lacks the means. */
export function refuseUnlessAbleToSign(config: PipelineConfig, doing: string): void {
  const missing = missingForSigning(config);
  if (missing)
    throw new HallpassError("usage", `${doing} needs the pipeline's key and credential, and ${missing} is not here.`);
}

export async function withSigning<T>(
  config: PipelineConfig,
  doing: string,
  use: (clients: StepClients, fleet: FleetReader) => Promise<T>,
): Promise<T> {
  refuseUnlessAbleToSign(config, doing);
  const keys = await readPipelineKeys(config);
  return withConnection(config.nats, async (connection) => {
    const fleet = new FleetReader(connection, config, keys.root);
    const [{ now }] = await Promise.all([fleet.clock.sync(), createMissingStreams(connection, config.nats.replicas)]);
    const [catalog, state] = [await jetStreamCatalog(connection), await jetStreamState(connection)];
    const clients = { config, keys, catalog, state, bus: jetStreamBus(connection), now };
    await publishKeyList({ ...clients, log: silentLog });
    return use(clients, fleet);
  });
}
