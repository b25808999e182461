import type { UploadEffect } from "../../rules/allowlist/change.ts";
import { pluralize, printable, truncateList } from "../../rules/text/printable.ts";
import { shellWord } from "../../rules/text/shell.ts";
import { namespaceOf, type Workload } from "../../rules/workload/workload.ts";
import { shownPath } from "../files/read.ts";
import { note, warn } from "../output/print.ts";

// The words of `check --cluster --allowlist`.

/** Which file an upload overwrites is inferred, so the reader must be able to see that it was wrong. */
export function printEffects(effects: readonly UploadEffect[]): void {
  const added = effects.filter(({ isNew }) => isNew).map(({ path }) => shownPath(path));
  if (added.length > 0)
    note(
      `Taken to overwrite no file, since no installed allowlist shares a name: ${truncateList(added, 10).join(", ")}`,
    );
  for (const { path, replaces } of effects) {
    for (const { file, drops } of replaces) {
      const replacing = `${shownPath(path)} replaces ${printable(file, 1100)}`;
      if (drops.length === 0) note(`${replacing}.`);
      else warn(`${replacing}, and so uninstalls ${printable(truncateList(drops, 20).join(", "), 6000)}.`);
    }
    if (replaces.length > 1) {
      warn(
        `${shownPath(path)} has names from ${replaces.length} installed files, and all are taken to go. ` +
          "A cluster will not install it while another file has one of its names.",
      );
    }
  }
}

export function describeLoss(workloads: number, revisions: number): string {
  if (workloads + revisions === 0) return "The change refuses nothing that is admitted now.";
  return `Of what is admitted now, the change refuses ${pluralize(workloads, "workload")} and ${pluralize(revisions, "revision")}.`;
}

/** `generate --cluster` reads no revisions, so it is given one as a manifest. */
export function revisionAsManifest(workload: Workload, revision: number): string {
  const controller = shellWord(printable(`${workload.kind.toLowerCase()}/${workload.name}`, 300));
  const namespace = shellWord(printable(namespaceOf(workload)));
  return `<(kubectl rollout history ${controller} --namespace ${namespace} --revision ${revision} -o yaml)`;
}
