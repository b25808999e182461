import type { WorkloadAllowlist } from "../../schemas/documents/allowlist.ts";
import { managedByLabel, synchronizerLabelPrefix, viewAnnotation } from "../../schemas/kubernetes/markers.ts";
import type { FileNotes } from "../../schemas/records/cluster-state.ts";
import { sha256 } from "../catalog/keys.ts";

/** What a label's 63 characters leave for the name. */
const maxNameLength = 39;

export function synchronizerLabel(name: string): string {
  const fitted = name.length > maxNameLength ? `${name.slice(0, maxNameLength - 9)}-${sha256(name).slice(0, 8)}` : name;
  return synchronizerLabelPrefix + fitted;
}

/** The WorkloadAllowlist object that shows an installed allowlist to people and tools. Admission never reads it. */
export function viewOf(
  document: WorkloadAllowlist,
  { source, path, claims }: Pick<FileNotes, "source" | "path" | "claims">,
): WorkloadAllowlist {
  const owners = claims.filter(({ deletedAt }) => deletedAt === undefined);
  const { name, labels, annotations } = document.metadata;
  return {
    ...document,
    metadata: {
      name,
      labels: {
        ...labels,
        [managedByLabel]: "hallpass",
        ...Object.fromEntries(owners.map(({ name }) => [synchronizerLabel(name), "true"])),
      },
      annotations: { ...annotations, [viewAnnotation.source]: source, [viewAnnotation.path]: path },
    },
  };
}
