import { afterAll, beforeAll } from "vitest";
import type { Connection } from "../../clients/nats/connection.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { testWorkspace } from "./workspace.ts";

/** A NATS that lasts as long as the suite. `connection` is the pipeline's, and is there once the tests begin. */
export function suiteNats() {
  const workspace = testWorkspace();
  const nats: { signal: AbortSignal; connection?: Connection } = { signal: workspace.signal };
  beforeAll(async () => {
    const { url, pipelineCredentials } = await startNats(workspace);
    nats.connection = await workspace.connect(url, pipelineCredentials);
  });
  afterAll(() => workspace.close());
  return nats;
}
