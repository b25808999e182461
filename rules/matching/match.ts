import { annotation } from "../../schemas/kubernetes/markers.ts";
import { beforeAnyExpiry, expiryNotice, hasLapsed } from "../allowlist/expiry.ts";
import { collect } from "../collections/lists.ts";
import { askedOnGke, devicesFor, exemptionsFor } from "../constraints/profiles.ts";
import { printable } from "../text/printable.ts";
import { fsGroupChangePolicyOf } from "../workload/fs-group.ts";
import { lineageOf, workloadId } from "../workload/lineage.ts";
import { hostNamespaces, namespaceOf, serviceAccountOf } from "../workload/workload.ts";
import { boundDifferences } from "./bounds.ts";
import type { Comparison } from "./container.ts";
import { containersDifferences, containersMatch } from "./containers.ts";
import { matchesPins, pinDifferences } from "./exact.ts";
import { volumeDifference } from "./volumes.ts";

type Check = (comparison: Comparison, now: number) => string[];

const expiry: Check = ({ allowlist: { terms } }, now) =>
  hasLapsed(terms, now) ? [`${annotation.expires}: the allowlist ${expiryNotice(terms, now)}`] : [];

/** How the difference starts that an invalidation makes. */
export const invalidatedPrefix = "metadata.name: the allowlist";

const invalidation: Check = ({ allowlist: { terms } }, now) =>
  terms.invalidation && now >= terms.invalidation.from ? [`${invalidatedPrefix} ${terms.invalidation.why}`] : [];

const hold: Check = ({ workload, allowlist: { terms } }) => {
  const only = terms.held?.only;
  return !only || lineageOf(workload).some((it) => only.has(workloadId(it)))
    ? []
    : [`${invalidatedPrefix} is held only for the workloads that already ran on it`];
};

const namespace: Check = ({ workload, allowlist: { terms } }) => {
  if (!terms.namespaces || terms.namespaces.test(namespaceOf(workload))) return [];
  const hint = workload.namespace === undefined ? "; the manifest names none, so pass --namespace" : "";
  return [
    `namespace: ${printable(namespaceOf(workload))} is not one of ${printable(terms.namespaces.items.join(", "))}${hint}`,
  ];
};

const serviceAccount: Check = ({ workload, allowlist: { terms } }) => {
  const name = serviceAccountOf(workload);
  if (!terms.serviceAccounts || terms.serviceAccounts.test(name)) return [];
  return [`serviceAccountName: ${printable(name)} is not one of ${printable(terms.serviceAccounts.items.join(", "))}`];
};

const bounds: Check = ({ workload, allowlist }) =>
  allowlist.terms.bounds?.flatMap((bound) => boundDifferences(workload, bound)) ?? [];

/** A file that is not exact was written for GKE, and covers what GKE would not have asked about. */
export function lackingExemptions({ needs, allowlist }: Comparison): string[] {
  const asked = allowlist.terms.exact ? needs : askedOnGke(needs);
  return exemptionsFor(asked).filter((exemption) => !allowlist.exemptions.has(exemption));
}

const exemptions: Check = (comparison) =>
  lackingExemptions(comparison).map((exemption) => `exemptions: ${exemption} is not listed`);

const devices: Check = ({ needs, allowlist: { terms } }) =>
  collect(devicesFor(needs), (name) =>
    terms.devices?.test(name) ? undefined : `${annotation.devices}: ${printable(name)} is not listed`,
  );

const limits: Check = ({ needs, allowlist }) =>
  allowlist.terms.limits.size === 0
    ? []
    : needs.flatMap(({ exemption, violations }) => {
        const permitted = allowlist.terms.limits.get(exemption);
        if (!permitted) return [];
        return violations
          .filter(({ value }) => value !== undefined && !permitted.has(String(value)))
          .map(
            ({ field, value }) =>
              `${field}: ${annotation.limits} does not list ${printable(String(value))} for ${exemption}`,
          );
      });

const sharedNamespaces: Check = ({ workload, allowlist }) =>
  hostNamespaces
    .filter((field) => workload.spec[field] && !allowlist.document.matchingCriteria[field])
    .map((field) => `${field}: is not permitted`);

const hostUsers: Check = ({ workload, allowlist }) =>
  allowlist.document.matchingCriteria.hostUsers === false && workload.spec.hostUsers !== false
    ? ["hostUsers: must be false"]
    : [];

export function fsGroupDifferences({ workload, allowlist }: Comparison): string[] {
  const listed = allowlist.document.matchingCriteria.securityContext?.fsGroupChangePolicy;
  const policy = listed && fsGroupChangePolicyOf(workload);
  return policy === undefined || policy === listed
    ? []
    : [`securityContext.fsGroupChangePolicy: is ${printable(policy)}, not ${listed}`];
}

const volumes: Check = ({ workload, allowlist }) =>
  collect(workload.spec.volumes, (volume) => volumeDifference(volume, allowlist));

const wholePod: Check = ({ allowlist: { terms } }) =>
  terms.sidecar ? [`${annotation.sidecar}: the allowlist covers only its own containers`] : [];

/** Otherwise it would admit a pod that has only init containers left once its sidecars are set apart. */
const someContainer: Check = ({ workload, allowlist }) =>
  workload.spec.containers?.length || allowlist.terms.sidecar || allowlist.containers.length > 0
    ? []
    : ["containers: the allowlist has none"];

const termChecks = [
  invalidation,
  hold,
  expiry,
  namespace,
  serviceAccount,
  bounds,
  exemptions,
  limits,
  devices,
  hostUsers,
  fsGroupDifferences,
];
const podChecks = [wholePod, someContainer, ...termChecks, sharedNamespaces];

/** Whether one allowlist covers the whole pod. It stops at the first difference. */
export function matches(comparison: Comparison, now: number): boolean {
  return (
    podChecks.every((check) => check(comparison, now).length === 0) &&
    volumes(comparison, now).length === 0 &&
    containersMatch(comparison) &&
    matchesPins(comparison)
  );
}

/** Every reason why it does not, each as `FIELD: what is wrong`. */
export function differences(comparison: Comparison, now: number): string[] {
  const found = [
    ...podChecks.flatMap((check) => check(comparison, now)),
    ...containersDifferences(comparison),
    ...volumes(comparison, now),
  ];
  return [...found, ...pinDifferences(comparison, found)];
}

/** What a sidecar allowlist asks of the pod around its container. Host namespaces are the pod's own business. */
export function surroundingDifferences(comparison: Comparison, now: number): string[] {
  return [...termChecks, volumes].flatMap((check) => check(comparison, now));
}

/** The exemptions and host namespaces that the pod has, and the allowlist lacks. */
export function privilegeDifferences(comparison: Comparison): string[] {
  return [exemptions, sharedNamespaces].flatMap((check) => check(comparison, beforeAnyExpiry));
}

/** Whether it has each exemption and host namespace that the pod does, whatever else differs. */
export function grantsPrivilegesOf(comparison: Comparison): boolean {
  return privilegeDifferences(comparison).length === 0;
}
