import { readFile } from "node:fs/promises";
import { connectAs } from "../../../agents/cluster/runtime/nats.ts";
import { CatalogFollower } from "../../../agents/cluster/sync/follower.ts";
import { systemClock } from "../../../clients/control/clock.ts";
import { silentLog } from "../../../clients/logs/silent.ts";
import { rootKeyring } from "../../../rules/catalog/keys.ts";
import { keyFiles } from "../../operator/layout.ts";
import { localCluster, type Workspace } from "../workspace/workspace.ts";
import type { LocalNats } from "./nats-server.ts";

/** Lends the cluster agent's own catalog client, connected as the local cluster. */
export async function withCatalog<T>(
  { folder }: Workspace,
  nats: LocalNats,
  use: (catalog: CatalogFollower) => Promise<T>,
): Promise<T> {
  const rootFile = folder.path(keyFiles.root);
  const catalog = new CatalogFollower(rootKeyring(await readFile(rootFile, "utf8"), rootFile), localCluster, silentLog);
  const done = new AbortController();
  const { signal } = done;
  async function follow(): Promise<void> {
    const settings = { url: nats.url, credentials: nats.clusterCredentials };
    const connection = await connectAs(localCluster, settings, silentLog, signal);
    await catalog.run(connection, { clock: systemClock, log: silentLog, signal }).finally(() => connection.close());
  }
  // If it cannot connect, `use` finds that nothing arrives.
  const running = follow().catch(() => undefined);
  try {
    return await use(catalog);
  } finally {
    done.abort();
    await running;
  }
}

/** The cluster's settings arrive only once the worker, its keys and NATS's accounts all work. */
export function waitForCatalog(workspace: Workspace, nats: LocalNats): Promise<void> {
  return withCatalog(workspace, nats, ({ mirror }) =>
    workspace.processes.waitUntil("worker", async () => mirror.settings, workspace.signal),
  );
}
