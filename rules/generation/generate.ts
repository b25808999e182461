import type { ExemptionLimits, WorkloadAllowlist } from "../../schemas/allowlist.ts";
import { isDeviceName } from "../../schemas/cdi.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { annotation, gkeApiVersion } from "../../schemas/markers.ts";
import type { Container } from "../../schemas/workload.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { readAllowlist } from "../allowlist/read.ts";
import { constraints, devicesFor, exemptionsFor, type Need } from "../constraints/profiles.ts";
import { formatField } from "../documents/problems.ts";
import { unique } from "../text/order.ts";
import { quoted } from "../text/printable.ts";
import type { Family } from "../workload/families.ts";
import { parseImage } from "../workload/image.ts";
import { describeWorkload, fromContainers, serviceAccountOf, type Workload } from "../workload/workload.ts";
import { containerEntryFor, some, volumeEntryFor } from "./entries.ts";
import { listedDigestsFor } from "./pin.ts";

/** A workload that needs an allowlist. */
export interface Applicant {
  workload: Workload;
  needs: Need[];
  /** For a live workload: what it is part of. All with one head share an allowlist, limited to their service account. */
  head?: Family["head"];
}

/** The narrowest allowlist that admits a workload. With `pinImages`, it is strict if every image has a digest. */
export function generateAllowlist({ workload, needs, head }: Applicant, name: string, pinImages: boolean): Allowlist {
  const { spec } = workload;
  const strict = pinImages && imagesWithoutDigest(workload).length === 0;
  const entries = (containers: Container[] = []) =>
    containers.map((container) => containerEntryFor(container, workload, { pinImages, strict }));
  const [limits, devices] = [limitsFor(needs), devicesFor(needs)];

  return compileGenerated(workload, {
    apiVersion: gkeApiVersion,
    kind: "WorkloadAllowlist",
    metadata: {
      name,
      annotations: {
        [annotation.noConnect]: "true",
        ...(workload.namespace && { [annotation.namespaces]: workload.namespace }),
        ...(head && { [annotation.serviceAccounts]: serviceAccountOf(workload) }),
        ...(Object.keys(limits).length > 0 && { [annotation.limits]: JSON.stringify(limits) }),
        ...(devices.length > 0 && { [annotation.devices]: literalDevices(devices) }),
        ...(strict && { [annotation.strict]: "true" }),
      },
    },
    exemptions: some(exemptionsFor(needs)),
    matchingCriteria: {
      hostIPC: spec.hostIPC || undefined,
      hostNetwork: spec.hostNetwork || undefined,
      hostPID: spec.hostPID || undefined,
      hostUsers: spec.hostUsers === false ? false : undefined,
      initContainers: some(entries(spec.initContainers)),
      containers: [...entries(spec.containers), ...entries(spec.ephemeralContainers)],
      volumes: some(spec.volumes?.map(volumeEntryFor)),
    },
    containerImageDigests: pinImages ? listedDigestsFor(workload) : undefined,
  });
}

export function imagesWithoutDigest({ spec }: Workload): string[] {
  return unique(fromContainers(spec, ({ image }) => (parseImage(image).digest ? [] : [image])));
}

/** `entryNameOf` says which entry a container will match, where that is not its namesake. */
export function limitsFor(
  needs: readonly Need[],
  entryNameOf = (container: Container) => container.name,
): ExemptionLimits {
  const limited = needs.filter(({ exemption }) => constraints.get(exemption)?.limitedBy);
  return Object.fromEntries(
    limited.map(({ exemption, breaches }) => [
      exemption,
      unique(breaches.flatMap(({ value, container }) => (container ? entryNameOf(container) : (value ?? [])))),
    ]),
  );
}

/** A manifest can hold what no allowlist may, such as a container without an image. */
export function compileGenerated(workload: Workload, document: WorkloadAllowlist): Allowlist {
  const compiled = readAllowlist(document);
  if (!compiled.flaws) return compiled.value;
  const flaws = compiled.flaws.map(({ path, message, remedy }) => `  ${formatField(path)}: ${message}. ${remedy}`);
  throw new HallpassError(
    "invalid",
    [`The allowlist for ${describeWorkload(workload)} would be invalid:`, ...flaws].join("\n"),
  );
}

/** A pod's own text must not become a pattern. */
export function literalDevices(names: string[]): string {
  const odd = names.find((name) => !isDeviceName(name));
  if (odd === undefined) return names.join(",");
  throw new HallpassError("invalid", `${quoted(odd)} is not a device's name. Write it like vendor.com/class=name.`);
}
