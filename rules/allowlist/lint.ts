import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { FieldError } from "../../schemas/problem.ts";
import { constraints, inertExemptions } from "../constraints/profiles.ts";
import { FieldErrors } from "../documents/problems.ts";
import { nearest } from "../text/nearest.ts";
import { quoted } from "../text/printable.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { hostNamespaces } from "../workload/workload.ts";
import { admitsAnyArgument, admitsAnyFolder, admitsAnyImage, admitsAnyRegistry, hasWildcard } from "./breadth.ts";
import { type Allowlist, type ContainerRule, entryLists, type Terms } from "./compiled.ts";
import { doubtfulFields } from "./doubtful-fields.ts";
import { expiryNotice } from "./expiry.ts";
import { isPattern, Patterns } from "./patterns.ts";

/** Finds what is valid, but wider than it looks or unlikely to be what its author meant. */
export function lintAllowlist(allowlist: Allowlist, now: number): FieldError[] {
  const errors = new FieldErrors();
  const [inAnnotations, inCriteria] = [errors.at("metadata", "annotations"), errors.at("matchingCriteria")];
  const { terms } = allowlist;
  anyNamespace(terms, inAnnotations);
  anyRequester(terms, inAnnotations.at(annotation.requesters));
  expiry(terms, now, inAnnotations.at(annotation.expires));
  exemptions(allowlist, errors.at("exemptions"));
  anyDevice(terms, inAnnotations.at(annotation.devices));
  for (const list of entryLists)
    for (const [position, rule] of allowlist[list].entries())
      for (const lint of [image, args, halfPatterns, commands, handlers])
        lint(rule, inCriteria.at(list, position), terms);
  hostPathPatterns(allowlist, inCriteria);
  podFieldsOfSidecar(allowlist, inCriteria);
  doubtfulFields(allowlist, inCriteria);
  unusedDigests(allowlist, errors.at("containerImageDigests"));
  return errors.warnings;
}

function anyNamespace({ namespaces }: Terms, errors: FieldErrors): void {
  if (!namespaces || ["qzx", "wv-7"].every(namespaces.test))
    errors.warn("any namespace may use this allowlist", `Limit it with the annotation ${annotation.namespaces}.`);
}

function anyRequester({ requesters }: Terms, errors: FieldErrors): void {
  const groups = ["system:authenticated", "system:serviceaccounts"];
  if (["qzx", "system:serviceaccount:qzx:wv"].some((username) => requesters?.includes({ username, groups })))
    errors.warn(
      "anyone who can create a pod in its namespaces holds this allowlist",
      "Name the users, groups or service accounts that install the workload.",
    );
}

function anyDevice({ devices }: Terms, errors: FieldErrors): void {
  if (devices?.test("qzx.example/wv=7")) errors.warn("it admits any vendor's device", "Name the vendor and the class.");
}

function expiry(terms: Terms, now: number, errors: FieldErrors): void {
  const notice = expiryNotice(terms, now);
  if (notice) errors.warn(notice, "Set a later time if it is still needed.");
}

function exemptions({ document: { exemptions = [] }, terms }: Allowlist, errors: FieldErrors): void {
  const known = [...constraints.keys(), ...inertExemptions];
  if (exemptions.length === 0 && !terms.devices)
    errors.warn("there are none, so it grants nothing", "List those that it needs.");
  for (const [position, exemption] of exemptions.entries()) {
    const at = errors.at(position);
    if (!known.includes(exemption))
      at.warn(`unknown exemption ${quoted(exemption)}`, `Did you mean ${nearest(exemption, known)}?`);
    else if (constraints.get(exemption)?.limitedBy && !terms.limits.has(exemption))
      at.warn(`nothing limits ${exemption}`, `List what it permits in ${annotation.limits}.`);
  }
}

function image({ entry, image }: ContainerRule, errors: FieldErrors, terms: Terms): void {
  const at = errors.at("image");
  const remedy = "Name the registry and the repository.";
  if (terms.strict) {
    if (image.digests.size > 0 || image.literal?.digest) return;
    at.warn("a strict allowlist admits it only by digest", "Add it to containerImageDigests.");
  } else if (image.pattern && admitsAnyImage(image.pattern)) {
    at.warn("the pattern admits any image, from any registry", remedy);
  } else if (image.pattern && admitsAnyRegistry(image.pattern, entry.image ?? "")) {
    at.warn("the pattern admits any registry", remedy);
  } else if (image.pattern && entry.image?.includes("@sha256")) {
    at.warn("a pattern is never compared with a digest", "Use containerImageDigests.");
  }
}

function wildcard(word: string, errors: FieldErrors): void {
  if (isPattern(word) && hasWildcard(word))
    errors.warn(
      "the pattern admits any text in a command, and a shell would run it",
      "In place of .* or .+, list the characters that may vary, such as [A-Za-z0-9._-]+.",
    );
}

function args({ entry, argsInOrder }: ContainerRule, errors: FieldErrors): void {
  const words = [...(entry.command ?? []), ...(entry.args ?? [])];
  const isScript =
    words.some((it) => /(^|\/)(ba|da|a|k|z)?sh$/.test(it)) && words.some((it) => /^-[a-z]*c[a-z]*$/.test(it));
  for (const [position, arg] of argsInOrder.entries()) {
    const at = errors.at("args", position);
    if (admitsAnyArgument(arg)) at.warn("the pattern admits any argument", "Start it with the flag.");
    else if (isScript) wildcard(entry.args?.[position] ?? "", at);
  }
}

function halfPatterns({ entry }: ContainerRule, errors: FieldErrors): void {
  const lint = (text: string, at: FieldErrors) => {
    if (text.startsWith("^") && !isPattern(text))
      at.warn(`${quoted(text)} is compared literally`, "End it with $ to make it a pattern.");
  };
  lint(entry.image ?? "", errors.at("image"));
  errors.each("args", entry.args, lint);
  errors.each("env", entry.env, ({ name }, at) => lint(name, at.at("name")));
}

function commands({ entry, command }: ContainerRule, errors: FieldErrors, terms: Terms): void {
  for (const [position, matcher] of command.entries()) {
    const [at, text] = [errors.at("command", position), entry.command?.[position] ?? ""];
    if (!terms.patterns && isPattern(text)) {
      at.warn("commands are compared literally", `Write it out, or add the annotation ${annotation.patterns}: "true".`);
    } else if (admitsAnyArgument(matcher)) {
      at.warn("the pattern admits any command", "Spell out all that does not vary.");
    } else wildcard(text, at);
  }
}

function hostPathPatterns({ document }: Allowlist, errors: FieldErrors): void {
  for (const [position, { hostPath }] of (document.matchingCriteria.volumes ?? []).entries()) {
    if (!hostPath || !admitsAnyFolder(new Patterns().matcher(hostPath.path))) continue;
    const at = errors.at("volumes", position, "hostPath", "path");
    at.warn("the pattern admits any folder of the host", "Start it with the folder that the workload owns.");
  }
}

function handlers({ entry }: ContainerRule, errors: FieldErrors, terms: Terms): void {
  for (const { field, commandOf } of terms.exact ? [] : execHandlers) {
    if (commandOf(entry)?.some(isPattern))
      errors.at(...field.split(".")).warn("probes and hooks are compared literally", "Write it out.");
  }
}

function podFieldsOfSidecar({ document, terms }: Allowlist, errors: FieldErrors): void {
  const remedy = "Remove it. The pod needs an allowlist of its own for that.";
  for (const field of terms.sidecar ? hostNamespaces : [])
    if (document.matchingCriteria[field])
      errors.at(field).warn("a sidecar allowlist grants nothing to the pod", remedy);
}

function unusedDigests({ document, keys }: Allowlist, errors: FieldErrors): void {
  const names = new Set(keys.containerNames);
  for (const [position, { containerName }] of (document.containerImageDigests ?? []).entries()) {
    if (names.has(containerName)) continue;
    const at = errors.at(position, "containerName");
    at.warn(`no container is named ${quoted(containerName)}`, "Use the name of an entry in matchingCriteria.");
  }
}
