import { readPipelineKeys } from "../../functions/hosts/keys.ts";
import type { Signer } from "../../rules/catalog/keys.ts";
import type { ClusterView } from "../../rules/status/cluster-view.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { shownPath } from "../files/read.ts";
import type { FleetReader } from "./reader.ts";

// What a command needs in order to ask clusters, and why one may not answer.

/** Clusters pass over a question from a key that they do not trust, which would look like silence. */
export async function trustedSigner(fleet: FleetReader): Promise<Signer> {
  const [{ signer }, { keyring }] = await Promise.all([readPipelineKeys(fleet.config), fleet.keys()]);
  if (keyring.has(signer.keyId)) return signer;
  throw new HallpassError(
    "untrusted",
    `${shownPath(fleet.config.keys.signing)} is not among the catalog's keys. Use the key that the workers have.`,
  );
}

export function whyUnanswered(view: Pick<ClusterView, "state" | "heardAt"> | undefined): string {
  if (!view) return "it did not answer in time";
  if (view.state === "never reported") return "it has never reported";
  if (view.state === "silent") return `it has been silent since ${view.heardAt}`;
  return "it did not answer in time. If it is running, its agent or NATS's accounts may need upgrading";
}
