import type { Container } from "../../schemas/kubernetes/workload.ts";
import type { Allowlist, ContainerRule } from "../allowlist/compiled.ts";
import { isPattern } from "../allowlist/patterns.ts";
import { requiredText } from "../allowlist/required-text.ts";
import { askedOnGke, exemptionsFor, type Need } from "../constraints/profiles.ts";
import { parseImage } from "../images/reference.ts";
import { addedCapability } from "../workload/capabilities.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { fsGroupChangePolicyOf } from "../workload/fs-group.ts";
import { fromContainers, hostNamespaces, namespaceOf, serviceAccountOf, type Workload } from "../workload/workload.ts";
import type { AdmittedValues, PodField } from "./field-index.ts";

// The two halves of this file mirror each other, and both follow `matches`. A field that is left out of both only
// makes the search less sharp. Which entry admits a value is not kept.

/** Tells an index what an allowlist's terms and `matchingCriteria` admit. */
export function addCriteria(allowlist: Allowlist, admitted: AdmittedValues): void {
  const { terms, document, initContainers, containers } = allowlist;
  const criteria = document.matchingCriteria;
  for (const field of ["namespaces", "serviceAccounts"] as const) {
    if (!terms[field]) admitted.anything([field]);
    for (const item of terms[field]?.items ?? []) addText(admitted, [field], item);
  }
  for (const exemption of allowlist.exemptions) admitted.value(["exemptions"], exemption);
  for (const field of hostNamespaces) if (terms.sidecar || criteria[field]) admitted.value(["shares"], field);
  const policy = criteria.securityContext?.fsGroupChangePolicy;
  if (policy) admitted.value(["fsGroupChangePolicy"], policy);
  else admitted.anything(["fsGroupChangePolicy"]);
  for (const { name, hostPath } of criteria.volumes ?? []) {
    addText(admitted, ["volumes"], name);
    // A pattern is held against the normalised path, which may contain what the pod's spelling does not.
    if (hostPath && isPattern(hostPath.path)) admitted.anything(["hostPaths"]);
    else if (hostPath) admitted.value(["hostPaths"], hostPath.path);
  }
  if (!terms.strict) admitted.anything(["values"]);
  for (const rule of [...initContainers, ...containers]) addEntry(rule, terms.strict, admitted);
}

function addEntry({ entry, image, addedCapabilities }: ContainerRule, isStrict: boolean, admitted: AdmittedValues) {
  const { literal, pattern, digests } = image;
  for (const digest of digests) admitted.value(["images"], digest);
  if (pattern) admitted.containing(["images"], requiredText(entry.image ?? ""));
  if (literal)
    admitted.value(
      ["images"],
      literal.digest ?? (literal.tag ? `${literal.canonical}:${literal.tag}` : literal.canonical),
    );

  for (const word of wordsOf(entry)) addText(admitted, ["words"], word);
  admitted.value(["commandLengths"], String(entry.command?.length ?? 0));
  for (const { name, value } of entry.env ?? []) {
    addText(admitted, ["env"], name);
    if (!isStrict) continue;
    if (isPattern(name)) admitted.anything(["values"]);
    else if (value === undefined) admitted.anything(["values", name]);
    else admitted.value(["values", name], value);
  }
  for (const name of sourcesOf(entry)) addText(admitted, ["envFrom"], name);
  for (const { mountPath, readOnly } of entry.volumeMounts ?? []) {
    admitted.value(["mounts"], mountPath);
    if (!readOnly) admitted.value(["writes"], mountPath);
  }
  if (entry.securityContext?.privileged) admitted.value(["privileged"], "true");
  if (addedCapabilities.has("ALL")) admitted.anything(["capabilities"]);
  for (const name of addedCapabilities) admitted.value(["capabilities"], name);
}

/** Whether a text is a pattern depends on its field and on the allowlist's terms, so one that may be counts as both. */
function addText(admitted: AdmittedValues, path: string[], text: string): void {
  admitted.value(path, text);
  if (text.startsWith("^")) admitted.containing(path, requiredText(text));
}

/** What a pod has in the same fields. */
export function criteriaFieldsOf(workload: Workload, needs: readonly Need[]): PodField[] {
  const { spec, injectedEnv } = workload;
  const { volumes = [] } = spec;
  const policy = fsGroupChangePolicyOf(workload);
  return [
    namespaceField(workload),
    ...each("exemptions", exemptionsFor(askedOnGke(needs))),
    { path: ["serviceAccounts"], value: serviceAccountOf(workload) },
    ...each(
      "shares",
      hostNamespaces.filter((field) => spec[field]),
    ),
    ...each("fsGroupChangePolicy", policy === undefined ? [] : [policy]),
    ...each(
      "volumes",
      volumes.map(({ name }) => name),
    ),
    ...each(
      "hostPaths",
      volumes.flatMap(({ hostPath }) => hostPath?.path ?? []),
    ),
    ...fromContainers(spec, (container) => {
      const { command = [], volumeMounts = [], securityContext } = container;
      const env = container.env?.filter(({ name }) => !injectedEnv?.has(name)) ?? [];
      return [
        imageField(container),
        ...each("words", wordsOf(container)),
        ...each("commandLengths", [String(command.length)]),
        ...each(
          "env",
          env.map(({ name }) => name),
        ),
        ...env.map(({ name, value = "" }) => ({ path: ["values", name], value })),
        ...each("envFrom", sourcesOf(container)),
        ...each(
          "mounts",
          volumeMounts.map(({ mountPath }) => mountPath),
        ),
        ...each(
          "writes",
          volumeMounts.flatMap(({ mountPath, readOnly }) => (readOnly ? [] : mountPath)),
        ),
        ...each("privileged", securityContext?.privileged ? ["true"] : []),
        ...each("capabilities", securityContext?.capabilities?.add?.map(addedCapability) ?? []),
      ];
    }),
  ];
}

export function namespaceField(workload: Workload): PodField {
  return { path: ["namespaces"], value: namespaceOf(workload) };
}

export function imageField({ image }: Container): PodField {
  const { repository, canonical, tag = "latest", digest = "" } = parseImage(image);
  return { path: ["images"], value: `${repository}:${tag}`, aliases: [canonical, `${canonical}:${tag}`, digest] };
}

function each(field: string, values: readonly string[]): PodField[] {
  return values.map((value) => ({ path: [field], value }));
}

function wordsOf(container: Container | ContainerRule["entry"]): string[] {
  const { command = [], args = [] } = container;
  return [...command, ...args, ...execHandlers.flatMap(({ commandOf }) => commandOf(container) ?? [])];
}

function sourcesOf({ envFrom = [] }: Container | ContainerRule["entry"]): string[] {
  return envFrom.flatMap(({ configMapRef, secretRef }) => [configMapRef?.name || [], secretRef?.name || []].flat());
}
