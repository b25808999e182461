import { selector } from "../../../schemas/kubernetes/policy-engines.ts";
import { workloadKinds } from "../../../schemas/kubernetes/workload.ts";
import type { FieldError, FieldPath } from "../../../schemas/problem.ts";
import { formatField } from "../../documents/problems.ts";
import type { Validation } from "../../documents/validate.ts";
import { isRecord, itemsAt, textAt, valueAt } from "../../documents/values.ts";
import { unique } from "../../text/order.ts";
import { groupOf } from "../api-groups.ts";
import { readWorkload } from "../read.ts";
import type { Workload } from "../workload.ts";
import { type Controller, knative, unknownController } from "./controllers.ts";
import { findPodSpecs, pathsMatching } from "./find-templates.ts";
import { type CustomKind, customKinds } from "./kinds.ts";
import { isPodMaker } from "./pod-makers.ts";
import { unreadFieldsOf } from "./unread-fields.ts";

type Resource = Record<string, unknown>;

/** What a custom resource says of pods. */
export interface CustomReading {
  /** Each with the path of its pod's spec. */
  templates: { workload: Workload; specPath: FieldPath }[];
  /** Whether it has no template, or more than those. */
  isPassedOver: boolean;
  /** Whether what was passed over shows any sign of making pods. A ServiceMonitor does not. */
  hidesPods: boolean;
  /** The fields that were not judged: each that bears a privilege, or that keeps a template from being read. */
  unreadFields: string[];
}

interface Place {
  specPath: FieldPath;
  controller: Controller;
  namespace?: string;
}

/** `namespace` is used where the resource names none. */
export function readCustomResource(resource: Resource, namespace?: string): Validation<CustomReading> {
  const known = customKinds.find(({ group, kind }) => kind === resource.kind && group === groupOf(resource.apiVersion));
  const { places, hasMore } = known ? knownPlaces(resource, known) : foundPlaces(resource);
  const templates: CustomReading["templates"] = [];
  const faults: FieldPath[] = [];
  for (const place of places) {
    const read = readTemplate(resource, place, namespace);
    if (read.fieldErrors) {
      if (known) return read;
      // An unknown kind may follow some other schema than a pod's, or have parameters in place of values.
      faults.push(read.fieldErrors[0]?.path ?? place.specPath);
      continue;
    }
    const { specPath, controller } = place;
    const custom = {
      path: formatField(specPath),
      hasSiblings: places.length > 1,
      operator: known?.operator,
      mayDiffer: controller.mayAdd?.(valueAt(resource, specPath)) ?? false,
      isSidecar: controller.isSidecar ?? false,
      namespaceSelector: controller.isSidecar
        ? selector.safeParse(valueAt(resource, [...specPath, "namespaceSelector"])).data
        : undefined,
      varying: (controller.hasRandomClaims ? claimsOf(parentOf(resource, specPath)) : []).map(claimNamePath),
    };
    templates.push({ workload: { ...read.value, kind: kindOf(resource), custom }, specPath });
  }
  const { privileges, hasContainers } = unreadFieldsOf(
    resource,
    templates.map(({ specPath }) => specPath),
  );
  const unreadFields = unique([...faults, ...privileges].map(formatField));
  const makesPods =
    known !== undefined || hasContainers || isPodMaker(groupOf(resource.apiVersion), textAt(resource, ["kind"]) ?? "");
  const hasUnread = unreadFields.length > 0;
  return {
    value: {
      templates,
      isPassedOver: hasMore || hasUnread,
      hidesPods: (hasMore && makesPods) || hasUnread,
      unreadFields,
    },
  };
}

/** A kind with the name of a built-in one is told apart as kubectl would: `StatefulSet.apps.kruise.io`. */
function kindOf(resource: Resource): string {
  const kind = textAt(resource, ["kind"]) ?? "";
  const isNamesake = kind === "Service" || workloadKinds.some((it) => it.kind === kind);
  return isNamesake ? `${kind}.${groupOf(resource.apiVersion)}` : kind;
}

function knownPlaces(resource: Resource, { templates, patches, mayHaveNone }: CustomKind) {
  const pathsAt = (pattern: string) => pathsMatching(resource, pattern.split(".").filter(Boolean));
  const places = Object.entries(templates).flatMap(([pattern, controller]) =>
    pathsAt(pattern).map((path): Place => ({ specPath: [...path, "spec"], controller })),
  );
  const isPatched = patches !== undefined && pathsAt(patches).length > 0;
  return { places, hasMore: isPatched || (places.length === 0 && !mayHaveNone) };
}

function foundPlaces(resource: Resource) {
  const found = findPodSpecs(resource);
  const places = found
    .filter(({ isWhole }) => isWhole)
    .map(({ path, namespace }): Place => ({ specPath: path, controller: unknownController, namespace }));
  return { places, hasMore: places.length === 0 || places.length < found.length };
}

const parentOf = (resource: Resource, specPath: FieldPath) => valueAt(resource, specPath.slice(0, -2));
const claimNamePath = (claim: string) => ["volumes", claim, "persistentVolumeClaim", "claimName"];
const claimsOf = (parent: unknown) =>
  itemsAt(parent, ["volumeClaimTemplates"]).flatMap((claim) => textAt(claim, ["metadata", "name"]) ?? []);

/** Reads it as the template of the built-in controller that is most like its own. */
function readTemplate(resource: Resource, place: Place, namespace: string | undefined): Validation<Workload> {
  const { specPath, controller } = place;
  const [given, parent] = [valueAt(resource, specPath), parentOf(resource, specPath)];
  const metadata = specPath.length > 1 ? valueAt(resource, [...specPath.slice(0, -1), "metadata"]) : undefined;
  const [claims, completionMode] = ["volumeClaimTemplates", "completionMode"].map((field) => valueAt(parent, [field]));
  // An unknown kind may mean something else by that name.
  const volumeClaimTemplates = controller === unknownController && claimsOf(parent).length === 0 ? undefined : claims;
  const template = { metadata, spec: withDefaults(given, controller) };
  const kind = controller.isStateful || volumeClaimTemplates ? "StatefulSet" : "Job";
  const read = readWorkload(
    { kind, group: "", resource: "", template: ["spec", "template"] },
    { metadata: resource.metadata, spec: { volumeClaimTemplates, completionMode, template } },
    namespace,
  );
  if (read.fieldErrors) return { fieldErrors: read.fieldErrors.map((error) => placed(error, specPath)) };

  const workload = controller.hasRandomClaims ? withRandomClaims(read.value, given, claimsOf(parent)) : read.value;
  const own = controller.isSidecar ? textAt(given, ["namespace"]) || namespace : place.namespace;
  const spec = controller.complete?.(workload.spec, parent, resource) ?? workload.spec;
  return { value: { ...workload, namespace: own ?? workload.namespace, spec } };
}

/** What a pod must have, and these templates need not. */
function withDefaults(spec: unknown, controller: Controller): unknown {
  if (!isRecord(spec)) return spec;
  if (controller.isSidecar) return { containers: [], ...spec };
  if (controller !== knative || !Array.isArray(spec.containers)) return spec;
  const nameAt = (at: number, { length }: unknown[]) => (length > 1 ? `user-container-${at}` : "user-container");
  const containers = spec.containers.map((it, at, all) => (isRecord(it) ? { name: nameAt(at, all), ...it } : it));
  return { ...spec, containers };
}

/** No real claim has such a name, so only an allowlist that leaves it free admits the template, as for the pods. */
function withRandomClaims(workload: Workload, given: unknown, claims: string[]): Workload {
  const volumes = workload.spec.volumes?.map((volume) =>
    claims.includes(volume.name)
      ? { ...volume, persistentVolumeClaim: { claimName: `${volume.name}-${workload.name}-*` } }
      : volume,
  );
  const [hostname, subdomain] = [textAt(given, ["hostname"]), textAt(given, ["subdomain"])];
  return { ...workload, spec: { ...workload.spec, hostname, subdomain, volumes } };
}

/** Moves an error from the built-in controller's field to the resource's. */
function placed(error: FieldError, specPath: FieldPath): FieldError {
  const [top, field, ...rest] = error.path;
  if (top !== "spec" || field === undefined) return error;
  if (field !== "template") return { ...error, path: [...specPath.slice(0, -2), field, ...rest] };
  return { ...error, path: rest[0] === "spec" ? [...specPath, ...rest.slice(1)] : [...specPath.slice(0, -1), ...rest] };
}
