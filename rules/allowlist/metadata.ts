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
import type { FieldErrors } from "../documents/problems.ts";
import { repositoryOf } from "../images/repository.ts";
import { nearest } from "../text/nearest.ts";
import { quoted } from "../text/printable.ts";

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
export function checkMetadata({ metadata, matchingCriteria }: WorkloadAllowlist, errors: FieldErrors): void {
  const { labels = {}, annotations = {} } = metadata;
  const containers = [...(matchingCriteria.initContainers ?? []), ...(matchingCriteria.containers ?? [])];
  const names = new Set(containers.map(({ name }) => name));
  for (const [key, value] of Object.entries(annotations))
    checkAnnotation(key, value, names, errors.at("annotations", key));
  for (const [key, value] of Object.entries(labels)) checkLabel(key, value, errors.at("labels", key));
  if (Buffer.byteLength(Object.entries(annotations).flat().join("")) <= annotationBytes) return;
  const message = `larger than the limit of ${annotationBytes / KiB} KiB`;
  errors.at("annotations").refuse(message, "Shorten them: the API server holds no more.");
}

function checkAnnotation(key: string, value: string, containers: Set<string>, errors: FieldErrors): void {
  if (known.includes(key)) return;
  if (key.startsWith(imageSourcePrefix)) {
    if (!containers.has(key.slice(imageSourcePrefix.length)))
      errors.refuse("no container has that name", "End the annotation with the name of an entry.");
    else if (!repositoryOf(value.trim()))
      errors.refuse(`${quoted(value)} is not a repository`, "Write it like example.com/team/agent.");
  } else if (looksLikeOurs(key)) {
    const meant = nearest(key, known, 6);
    const remedy = meant ? `Did you mean ${meant}?` : `Remove it. Hallpass knows ${known.join(", ")}.`;
    errors.refuse("unknown annotation", remedy);
  } else if (!isQualifiedName(key.toLowerCase())) refuseKey(errors);
}

function checkLabel(key: string, value: string, errors: FieldErrors): void {
  if (looksLikeOurs(key)) errors.refuse("as a label this does nothing", "Move it to annotations.");
  else if (!isQualifiedName(key)) refuseKey(errors);
  else if (!isLabelValue(value))
    errors.refuse(`${quoted(value)} is not valid`, "Use at most 63 letters, digits, and - _ or . inside.");
}

function refuseKey(errors: FieldErrors): void {
  errors.refuse("not a valid key", "Use a word of at most 63 characters, after an optional domain/.");
}

function looksLikeOurs(key: string): boolean {
  const [domain = ""] = key.split("/");
  return /hallpass/i.test(domain) || nearest(`${domain}/`, [ownAnnotationPrefix], 3) !== undefined;
}
