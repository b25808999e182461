import type { ExemptionLimits, WorkloadAllowlist } from "../../schemas/allowlist.ts";
import { isDeviceName } from "../../schemas/cdi.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { annotation, gkeApiVersion } from "../../schemas/markers.ts";
import type { Container } from "../../schemas/workload.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { readAllowlist } from "../allowlist/read.ts";
import { constraints, devicesFor, exemptionsFor, type Need } from "../constraints/profiles.ts";
import { formatField } from "../documents/problems.ts";
import { isWithin, type Path, patternOf } from "../exact/path.ts";
import { unique } from "../text/order.ts";
import { quoted } from "../text/printable.ts";
import type { Family } from "../workload/families.ts";
import { parseImage } from "../workload/image.ts";
import { describeWorkload, fromContainers, serviceAccountOf, type Workload } from "../workload/workload.ts";
import { listedDigestsFor } from "./digests.ts";
import { containerEntryFor, needsPatterns, type Precision, some, volumeEntryFor } from "./entries.ts";
import { pin, versionFor } from "./pinning.ts";

/** A workload that needs an allowlist. */
export interface Applicant {
  workload: Workload;
  needs: Need[];
  /** For a live workload: what it is part of. All with one head share an allowlist, limited to their service account. */
  head?: Family["head"];
  /** It is one container that is added to others' pods. */
  isSidecar?: boolean;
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
export function generateAllowlist(applicant: Applicant, name: string, options: GenerateOptions = {}): Allowlist {
  const { workload, needs, head, isSidecar } = applicant;
  const { spec } = workload;
  const strict = Boolean(options.strict) && imagesWithoutDigest(workload).length === 0;
  const precision = precisionFor(applicant, { exact: true, strict, patterns: false });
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
    exemptions: some(exemptionsFor(needs)),
    matchingCriteria: {
      ...(!isSidecar && {
        hostIPC: spec.hostIPC || undefined,
        hostNetwork: spec.hostNetwork || undefined,
        hostPID: spec.hostPID || undefined,
      }),
      hostUsers: spec.hostUsers === false ? false : undefined,
      initContainers: some(entries(spec.initContainers)),
      containers: some([...entries(spec.containers), ...entries(spec.ephemeralContainers)]),
      volumes: some(spec.volumes?.map((volume) => volumeEntryFor(volume, precision))),
    },
    containerImageDigests: options.strict ? listedDigestsFor(workload) : undefined,
  };
  const free = unpinnedIn(applicant);
  pin(document, [versionFor(workload, { ...options, isSidecar, free: free.map(patternOf) })], free);
  return compileGenerated(workload, document);
}

export function precisionFor({ workload, free = [] }: Applicant, terms: Omit<Precision, "free">): Precision {
  const precision = { exact: terms.exact, strict: terms.strict, patterns: terms.patterns, free: free.map(patternOf) };
  return { ...precision, patterns: terms.patterns || needsPatterns(workload, precision) };
}

export function unpinnedIn({ free = [], unknown = [] }: Applicant): Path[] {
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
