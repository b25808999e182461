import { pluralize } from "../text/printable.ts";
import { clusterViews } from "./cluster-view.ts";
import type { FleetRecords } from "./records.ts";

/** What would lose its only trusted signature if every key but this one were retired. */
export function stillOnOldKeys(records: FleetRecords, keyId: string): string[] {
  const old = [
    ...records.entries,
    ...records.settings,
    ...records.indexes,
    ...records.revocations,
    ...records.findings,
  ].filter((record) => record.keyId !== keyId);
  const clusters = clusterViews(records).flatMap(({ name, state, signers, doubt }) => {
    if (state === "never reported") return `${name} has never reported`;
    return !doubt && signers.length > 0 && signers.every((signer) => signer === keyId)
      ? []
      : `${name} has not reported the new signatures`;
  });
  return [...(old.length > 0 ? [`the catalog has ${pluralize(old.length, "record")} to sign again`] : []), ...clusters];
}
