import type { ExemptionLimits, WorkloadAllowlist } from "../../schemas/documents/allowlist.ts";
import { isDeviceName } from "../../schemas/documents/cdi.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { annotation, gkeApiVersion } from "../../schemas/kubernetes/markers.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { readAllowlist } from "../allowlist/read.ts";
import { constraints, devicesFor, exemptionsFor, type Need } from "../constraints/profiles.ts";
import { formatField } from "../documents/problems.ts";
import { isWithin, type Path, patternOf } from "../exact/path.ts";
import { parseImage } from "../images/reference.ts";
import type { Family } from "../owners/families.ts";
import { unique } from "../text/order.ts";
import { quoted } from "../text/printable.ts";
import { describeWorkload, fromContainers, serviceAccountOf, type Workload } from "../workload/workload.ts";
import { listedDigestsFor } from "./digests.ts";
import { containerEntryFor, needsPatterns, nonEmpty, type Precision, volumeEntryFor } from "./entries.ts";
import { pin, versionFor } from "./pinning.ts";

/** A workload that needs an allowlist. */
export interface TargetWorkload {
  workload: Workload;
  needs: Need[];
  /** For a live workload: what it is part of. All with one head share an allowlist, limited to their service account. */
  head?: Family["head"];
  /** It is one container that is added to others' pods. */
  isSidecar?: boolean;
  /** It is a sidecar only because the file to update has an allowlist for it. */
  isUnasked?: boolean;
  /** Fields that may have any value. */
  free?: Path[];
  /** Fields that cannot be pinned, and that only `matchingCriteria` is to bound. */
  unknown?: Path[];
}

export interface GenerateOptions {
  strict?: boolean;
  /** Pin every variable by a hash, and not only the credentials. */
  hidesValues?: boolean;
}

/** The exact allowlist for a workload. With `strict`, it admits images only by digest if every image has one. */
export function generateAllowlist(target: TargetWorkload, name: string, options: GenerateOptions = {}): Allowlist {
  const { workload, needs, head, isSidecar } = target;
  const { spec } = workload;
  const strict = Boolean(options.strict) && imagesWithoutDigest(workload).length === 0;
  const precision = precisionFor(target, { exact: true, strict, patterns: false });
  const entries = (containers: Container[] = []) => containers.map((it) => containerEntryFor(it, workload, precision));
  const [limits, devices] = [limitsFor(needs), devicesFor(needs)];
  const hasAccount = head && !isSidecar && !isWithin(["serviceAccountName"], precision.free);

  const document: WorkloadAllowlist = {
    apiVersion: gkeApiVersion,
    kind: "WorkloadAllowlist",
    metadata: {
      name,
      annotations: {
        [annotation.noConnect]: "true",
        ...(isSidecar && { [annotation.sidecar]: "true" }),
        ...(workload.namespace && { [annotation.namespaces]: workload.namespace }),
        ...(hasAccount && { [annotation.serviceAccounts]: serviceAccountOf(workload) }),
        ...(Object.keys(limits).length > 0 && { [annotation.limits]: JSON.stringify(limits) }),
        ...(devices.length > 0 && { [annotation.devices]: literalDevices(devices) }),
        ...(strict && { [annotation.strict]: "true" }),
        ...(precision.patterns && { [annotation.patterns]: "true" }),
      },
    },
    exemptions: nonEmpty(exemptionsFor(needs)),
    matchingCriteria: {
      ...(!isSidecar && {
        hostIPC: spec.hostIPC || undefined,
        hostNetwork: spec.hostNetwork || undefined,
        hostPID: spec.hostPID || undefined,
      }),
      hostUsers: spec.hostUsers,
      initContainers: nonEmpty(entries(spec.initContainers)),
      containers: nonEmpty([...entries(spec.containers), ...entries(spec.ephemeralContainers)]),
      volumes: nonEmpty(spec.volumes?.map((volume) => volumeEntryFor(volume, precision))),
    },
    containerImageDigests: options.strict ? listedDigestsFor(workload) : undefined,
  };
  const free = unpinnedIn(target);
  pin(document, [versionFor(workload, { ...options, isSidecar, free: free.map(patternOf) })], free);
  return compileGenerated(workload, document);
}

export function precisionFor({ workload, free = [] }: TargetWorkload, terms: Omit<Precision, "free">): Precision {
  const precision = { exact: terms.exact, strict: terms.strict, patterns: terms.patterns, free: free.map(patternOf) };
  return { ...precision, patterns: terms.patterns || needsPatterns(workload, precision) };
}

export function unpinnedIn({ free = [], unknown = [] }: TargetWorkload): Path[] {
  return [...free, ...unknown];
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
    limited.map(({ exemption, violations }) => [
      exemption,
      unique(violations.flatMap(({ value, container }) => (container ? entryNameOf(container) : (value ?? [])))),
    ]),
  );
}

/** A manifest can hold what no allowlist may, such as a container without an image. */
export function compileGenerated(workload: Workload, document: WorkloadAllowlist): Allowlist {
  const compiled = readAllowlist(document);
  if (!compiled.fieldErrors) return compiled.value;
  const lines = compiled.fieldErrors.map(
    ({ path, message, remedy }) => `  ${formatField(path)}: ${message}. ${remedy}`,
  );
  throw new HallpassError(
    "invalid",
    [`The allowlist for ${describeWorkload(workload)} would be invalid:`, ...lines].join("\n"),
  );
}

/** A pod's own text must not become a pattern. */
export function literalDevices(names: string[]): string {
  const odd = names.find((name) => !isDeviceName(name));
  if (odd === undefined) return names.join(",");
  throw new HallpassError("invalid", `${quoted(odd)} is not a device's name. Write it like vendor.com/class=name.`);
}
