import type { WorkloadAllowlist } from "../../schemas/documents/allowlist.ts";
import { workloadKinds } from "../../schemas/kubernetes/workload.ts";
import type { AllowlistReview, Proposal, WorkloadPatch } from "../../schemas/output/review.ts";
import type { CountedContainer } from "../../schemas/records/workload-summary.ts";
import type { EntryList } from "../allowlist/compiled.ts";
import { collect } from "../collections/lists.ts";
import { defaultCapabilities } from "../constraints/capabilities.ts";
import { nonEmpty } from "../generation/entries.ts";
import { pin } from "../generation/pinning.ts";
import { unique } from "../text/order.ts";
import { addedCapability, droppedCapability } from "../workload/capabilities.ts";
import { describeNarrowing, type Narrowing, narrowEntry, narrowingOf, withEntries } from "./narrow.ts";
import { type ContainerPatch, narrowVersion } from "./narrow-pins.ts";
import { mayRunAgain } from "./observations.ts";
import { type GrantingAllowlist, holdersOfEntry } from "./review.ts";

/** A narrower allowlist, and for each workload the patch that makes its pods fit that. */
export function propose(granting: GrantingAllowlist, review: AllowlistReview): Proposal {
  const { allowlist, holders } = granting;
  const narrowings = review.entries.map((it) => ({
    ...it,
    ...narrowingOf(it.grants),
    holders: holdersOfEntry(granting, it.list, it.position),
  }));
  const narrowingFor = new Map(narrowings.flatMap((it) => it.holders.map(({ container }) => [container, it] as const)));
  const entriesIn = (list: EntryList) =>
    nonEmpty(
      narrowings
        .filter((it) => it.list === list)
        .flatMap((it) => collect([allowlist[list][it.position]], (rule) => rule && narrowEntry(rule.entry, it))),
    );
  const stillMounted = holders
    .flatMap(({ counted }) => counted.containers)
    .flatMap((it) => it.mounts.filter(({ mountPath }) => !narrowingFor.get(it)?.unusedMounts.includes(mountPath)));
  const entries = { initContainers: entriesIn("initContainers"), containers: entriesIn("containers") };
  const document = withEntries(allowlist, entries, new Set(stillMounted.map(({ name }) => name)));
  const namesIn = ({ matchingCriteria }: WorkloadAllowlist) => (matchingCriteria.volumes ?? []).map(({ name }) => name);
  const droppedVolumes = namesIn(allowlist.document).filter((name) => !namesIn(document).includes(name));

  if (allowlist.pins) {
    const changes = [...narrowingFor].flatMap(([container, it]) =>
      collect([containerPatch(container, it)], (patch) => patch && { container, patch }),
    );
    document.metadata = { ...document.metadata };
    pin(
      document,
      allowlist.pins.versions.map((it) => narrowVersion(it, changes, droppedVolumes)),
    );
  }

  // A sidecar is in no workload's template. Whatever injects it has to change.
  const patched = allowlist.terms.sidecar ? [] : holders.filter(mayRunAgain);
  const patches = new Map<string, WorkloadPatch>();
  for (const [{ workload, containers }, cluster] of new Map(
    patched.map(({ counted, cluster }) => [counted, cluster]),
  )) {
    const spec = specPatch(containers, (it) => narrowingFor.get(it), droppedVolumes);
    const key = JSON.stringify([workload, spec]);
    const template = workloadKinds.find(({ kind }) => kind === workload.kind)?.template ?? [];
    const patch = template.reduceRight<object>((inner, field) => ({ [field]: inner }), { spec });
    if (Object.keys(spec).length > 0)
      patches.set(key, { ...workload, clusters: unique([...(patches.get(key)?.clusters ?? []), cluster]), patch });
  }
  return {
    changes: narrowings.flatMap((it) => describeNarrowing(it).map((change) => `${it.container} ${change}`)),
    allowlist: document,
    patches: [...patches.values()],
  };
}

function specPatch(
  containers: CountedContainer[],
  narrowingFor: (container: CountedContainer) => Narrowing | undefined,
  droppedVolumes: string[],
): object {
  const patchesIn = (list: EntryList) =>
    collect(containers, (container) => {
      const narrowing = container.pass?.list === list ? narrowingFor(container) : undefined;
      return narrowing && containerPatch(container, narrowing);
    });
  const lists = {
    initContainers: patchesIn("initContainers"),
    containers: patchesIn("containers"),
    volumes: droppedVolumes.map((name) => ({ name, $patch: "delete" })),
  };
  return Object.fromEntries(Object.entries(lists).filter(([, items]) => items.length > 0));
}

function containerPatch(
  container: CountedContainer,
  { only, unusedCapabilities, readOnly, unusedMounts }: Narrowing,
): ContainerPatch | undefined {
  const { name, adds, mounts } = container;
  const kept = adds.filter((it) => !unusedCapabilities.includes(addedCapability(it)));
  const fewer = kept.length < adds.length ? { capabilities: { add: nonEmpty(kept) ?? null } } : undefined;
  const securityContext = only
    ? {
        privileged: null,
        capabilities: { add: nonEmpty(only.filter((it) => has(container, it))) ?? null, drop: ["ALL"] },
      }
    : fewer;
  const volumeMounts = nonEmpty(
    collect(mounts, ({ mountPath, readOnly: isReadOnly }) => {
      if (unusedMounts.includes(mountPath)) return { mountPath, $patch: "delete" } as const;
      return readOnly.includes(mountPath) && !isReadOnly ? ({ mountPath, readOnly: true } as const) : undefined;
    }),
  );
  return (securityContext ?? volumeMounts) && { name, securityContext, volumeMounts };
}

/** Another workload of the same entry may have used more, and no patch gives a container what it lacks. */
function has({ privileged, adds, drops }: CountedContainer, capability: string): boolean {
  const isIn = (names: string[]) => names.includes(capability) || names.includes("ALL");
  return (
    privileged ||
    isIn(adds.map(addedCapability)) ||
    (defaultCapabilities.includes(capability) && !isIn(drops.map(droppedCapability)))
  );
}
