import { printable, truncateList } from "../../../rules/text/printable.ts";
import type { LiveSynchronizer } from "../../../schemas/documents/synchronizer.ts";
import type { Installed } from "../state/installed.ts";

/** Why an allowlist that a pod names is not there. */
export function explainAbsence(
  name: string,
  { failed, revoked }: Installed,
  synchronizers: LiveSynchronizer[],
): string {
  const invalidation = revoked.get(name);
  if (invalidation) return invalidation.why;
  const file = failed.get(name);
  if (file !== undefined)
    return `failed to install from ${printable(file)} (see kubectl describe allowlistsynchronizers)`;

  const ready = ({ status }: LiveSynchronizer) => status?.conditions?.find(({ type }) => type === "Ready");
  const names = (some: LiveSynchronizer[]) =>
    truncateList(
      some.map(({ metadata }) => metadata.name),
      3,
    ).join(", ");
  const syncing = synchronizers.filter((it) => ready(it)?.observedGeneration !== it.metadata.generation);
  if (syncing.length > 0) return `is not installed yet (still syncing: ${names(syncing)})`;
  const failing = synchronizers.filter((it) => ready(it)?.status !== "True");
  return failing.length > 0 ? `is not installed (synchronizers that failed: ${names(failing)})` : "is not installed";
}
