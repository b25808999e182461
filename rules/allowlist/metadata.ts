import type { WorkloadAllowlist } from "../../schemas/documents/allowlist.ts";
import {
  annotation,
  imageSourcePrefix,
  managedByLabel,
  ownAnnotationPrefix,
  synchronizerLabelPrefix,
  viewAnnotation,
} from "../../schemas/kubernetes/markers.ts";
import type { DocumentMetadata } from "../../schemas/kubernetes/metadata.ts";
import { KiB } from "../../schemas/limits.ts";
import { isLabelValue, isQualifiedName } from "../../schemas/names.ts";
import type { FieldError } from "../../schemas/problem.ts";
import { repositoryOf } from "../images/repository.ts";
import { nearest } from "../text/nearest.ts";
import { quoted } from "../text/printable.ts";
import { annotationPath } from "./terms.ts";

const known: string[] = Object.values(annotation);

const added = ["kubectl.kubernetes.io/last-applied-configuration", ...Object.values(viewAnnotation)];

/** The API server's 256 KiB, less room for what the cluster agent adds. */
const annotationBytes = 250 * KiB;

/** Takes off what kubectl and the cluster agent added, so that a dump of an installed allowlist equals its file. */
export function authoredMetadata({ name, labels, annotations }: DocumentMetadata): DocumentMetadata {
  return {
    name,
    labels: without(labels, (key) => key === managedByLabel || key.startsWith(synchronizerLabelPrefix)),
    annotations: without(annotations, (key) => added.includes(key)),
  };
}

function without(map: Record<string, string> | undefined, isAdded: (key: string) => boolean) {
  const kept = Object.entries(map ?? {}).filter(([key]) => !isAdded(key));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

/** Finds annotations that were meant as ours and would do nothing, and metadata that the API server would refuse. */
export function metadataFieldErrors({ metadata, matchingCriteria }: WorkloadAllowlist): FieldError[] {
  const { labels = {}, annotations = {} } = metadata;
  const containers = [...(matchingCriteria.initContainers ?? []), ...(matchingCriteria.containers ?? [])];
  const names = new Set(containers.map(({ name }) => name));
  return [
    ...Object.entries(annotations).flatMap(([key, value]) => annotationFieldError(key, value, names) ?? []),
    ...Object.entries(labels).flatMap(([key, value]) => labelFieldError(key, value) ?? []),
    ...(sizeFieldError(annotations) ?? []),
  ];
}

function annotationFieldError(key: string, value: string, containers: Set<string>): FieldError | undefined {
  const path = annotationPath(key);
  if (known.includes(key)) return undefined;
  if (key.startsWith(imageSourcePrefix)) {
    if (!containers.has(key.slice(imageSourcePrefix.length))) {
      return { path, message: "no container has that name", remedy: "End the annotation with the name of an entry." };
    }
    if (repositoryOf(value.trim())) return undefined;
    return { path, message: `${quoted(value)} is not a repository`, remedy: "Write it like example.com/team/agent." };
  }
  if (looksLikeOurs(key)) {
    const meant = nearest(key, known, 6);
    const remedy = meant ? `Did you mean ${meant}?` : `Remove it. Hallpass knows ${known.join(", ")}.`;
    return { path, message: "unknown annotation", remedy };
  }
  return isQualifiedName(key.toLowerCase()) ? undefined : { path, ...badKey };
}

function labelFieldError(key: string, value: string): FieldError | undefined {
  const path = ["metadata", "labels", key];
  if (looksLikeOurs(key)) return { path, message: "as a label this does nothing", remedy: "Move it to annotations." };
  if (!isQualifiedName(key)) return { path, ...badKey };
  if (isLabelValue(value)) return undefined;
  return {
    path,
    message: `${quoted(value)} is not valid`,
    remedy: "Use at most 63 letters, digits, and - _ or . inside.",
  };
}

const badKey = {
  message: "not a valid key",
  remedy: "Use a word of at most 63 characters, after an optional domain/.",
};

function looksLikeOurs(key: string): boolean {
  const [domain = ""] = key.split("/");
  return /hallpass/i.test(domain) || nearest(`${domain}/`, [ownAnnotationPrefix], 3) !== undefined;
}

function sizeFieldError(annotations: Record<string, string>): FieldError[] | undefined {
  if (Buffer.byteLength(Object.entries(annotations).flat().join("")) <= annotationBytes) return undefined;
  const message = `larger than the limit of ${annotationBytes / KiB} KiB`;
  return [{ path: ["metadata", "annotations"], message, remedy: "Shorten them: the API server holds no more." }];
}
