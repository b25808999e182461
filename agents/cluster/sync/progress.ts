import { hasStatus } from "../../../clients/kubernetes/api.ts";
import type { Reflected } from "../../../clients/kubernetes/reflector.ts";
import type { Invalidations } from "../../../rules/allowlist/compiled.ts";
import { fileId } from "../../../rules/catalog/paths.ts";
import type { ClusterPlan } from "../../../rules/sync/cluster-plan.ts";
import { catalogUnread, type Progress } from "../../../rules/sync/file-reports.ts";
import { installedStateOf } from "../../../rules/sync/installed-state.ts";
import { printable } from "../../../rules/text/printable.ts";
import type { LiveSynchronizer } from "../../../schemas/documents/synchronizer.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { FileState } from "../../../schemas/records/reports.ts";
import type { WriteFailures } from "../runtime/writes.ts";
import { type StateSecret, secretNames } from "../state/secrets.ts";
import type { StoredCatalog } from "../state/stored-catalog.ts";
import type { Replicas } from "./replicas.ts";

/** A plan, what it was made from, and what came of it. Statuses and reports are made from this alone, and the Leases. */
export interface SyncResult extends Pick<Progress, "hasRead"> {
  at: number;
  plan: ClusterPlan | undefined;
  stored: StoredCatalog;
  synchronizers: LiveSynchronizer[];
  withdrawn: Invalidations["allowlists"];
  hasReadSettings: boolean;
  failures: WriteFailures;
  /** As they were after the writes. */
  secrets: ReadonlyMap<string, Reflected<StateSecret>>;
}

export function progressOf({ hasRead, failures, secrets }: SyncResult, replicas: Replicas): Progress {
  return {
    hasRead,
    isRefused: ({ notes }) => [400, 403, 413, 422].some((status) => hasStatus(failures.get(fileId(notes)), status)),
    pending({ notes, entry }) {
      const failure = failures.get(fileId(notes));
      if (failure) return `the API server did not store it: ${printable(messageOf(failure), 500)}`;
      const name = secretNames.file(notes);
      const version = secrets.get(name)?.version;
      if (version === undefined) return "its Secret was deleted, and is being written again.";
      return entry?.value.content ? replicas.obstacle(name, version) : undefined;
    },
  };
}

export function fileStatesOf(result: SyncResult | undefined, replicas: Replicas): FileState[] {
  return result?.plan ? installedStateOf(result.plan, [], progressOf(result, replicas)).files : [];
}

export function whyUnplanned({ hasReadSettings }: SyncResult, cluster: string): string {
  return hasReadSettings
    ? `the catalog has no trusted settings for the cluster ${cluster}. ` +
        "Check that the pipeline's configuration lists it, and that both have the same root key."
    : catalogUnread;
}
