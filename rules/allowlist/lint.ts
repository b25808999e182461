import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { FieldError } from "../../schemas/problem.ts";
import { constraints, inertExemptions } from "../constraints/profiles.ts";
import { FieldErrors } from "../documents/problems.ts";
import { nearest } from "../text/nearest.ts";
import { quoted } from "../text/printable.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { hostNamespaces } from "../workload/workload.ts";
import {
  anyArgument,
  anyCommand,
  anyDevice,
  anyFolder,
  anyNamespace,
  anyRequester,
  anyTextInCommand,
  openToNamespaces,
  openToRequesters,
} from "./breadth.ts";
import { type Allowlist, type ContainerRule, entryLists, type Terms } from "./compiled.ts";
import { doubtfulFields } from "./doubtful-fields.ts";
import { expiryNotice } from "./expiry.ts";
import { anyImage, otherOwner } from "./images/other-owner.ts";
import { digestInPattern, optionalTag, tagInPattern } from "./images/versions.ts";
import { PatternLinter } from "./pattern-linter.ts";
import { isPattern } from "./patterns.ts";

/** Finds what is valid, but wider than it looks or unlikely to be what its author meant. A file's allowlists share `linter`. */
export function lintAllowlist(allowlist: Allowlist, now: number, linter = new PatternLinter()): FieldError[] {
  const errors = new FieldErrors();
  const [inAnnotations, inCriteria] = [errors.at("metadata", "annotations"), errors.at("matchingCriteria")];
  const { terms } = allowlist;
  namespaces(terms, inAnnotations, linter);
  requesters(terms, inAnnotations.at(annotation.requesters), linter);
  expiry(terms, now, inAnnotations.at(annotation.expires));
  exemptions(allowlist, errors.at("exemptions"));
  linter.warn(terms.devices?.members ?? [], [anyDevice], inAnnotations.at(annotation.devices));
  for (const list of entryLists)
    for (const [position, rule] of allowlist[list].entries())
      for (const lint of [image, args, halfPatterns, commands, handlers])
        lint(rule, inCriteria.at(list, position), terms, linter);
  hostPaths(allowlist, inCriteria, linter);
  podFieldsOfSidecar(allowlist, inCriteria);
  doubtfulFields(allowlist, inCriteria);
  unusedDigests(allowlist, errors.at("containerImageDigests"));
  return errors.warnings;
}

function namespaces({ namespaces }: Terms, errors: FieldErrors, linter: PatternLinter): void {
  if (namespaces) linter.warn(namespaces.members, [anyNamespace], errors);
  else errors.warn(openToNamespaces.message, openToNamespaces.remedy);
}

function requesters({ requesters }: Terms, errors: FieldErrors, linter: PatternLinter): void {
  if (!requesters) return;
  const everyone = ["system:authenticated", "system:serviceaccounts"];
  if (requesters.items.includes("*") || everyone.some(requesters.groups.test))
    errors.warn(openToRequesters.message, openToRequesters.remedy);
  else linter.warn(requesters.users.members, [anyRequester], errors);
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

function image({ image }: ContainerRule, errors: FieldErrors, terms: Terms, linter: PatternLinter): void {
  const at = errors.at("image");
  if (terms.strict) {
    if (image.digests.size > 0 || image.literal?.digest) return;
    at.warn("a strict allowlist admits it only by digest", "Add it to containerImageDigests.");
  } else if (image.pattern) {
    const checks = [
      anyImage,
      otherOwner,
      digestInPattern,
      ...(image.digests.size === 0 ? [tagInPattern] : []),
      optionalTag,
    ];
    linter.warn([image.pattern], checks, at);
  }
}

function args({ entry, argsInOrder }: ContainerRule, errors: FieldErrors, _: Terms, linter: PatternLinter): void {
  const words = [...(entry.command ?? []), ...(entry.args ?? [])];
  const isScript =
    words.some((it) => /(^|\/)(ba|da|a|k|z)?sh$/.test(it)) && words.some((it) => /^-[a-z]*c[a-z]*$/.test(it));
  const checks = isScript ? [anyArgument, anyTextInCommand] : [anyArgument];
  for (const [position, arg] of argsInOrder.entries()) linter.warn([arg], checks, errors.at("args", position));
}

/** No image has these characters. */
const patternSyntax = /[\\^$*+?|()]/;

function halfPatterns({ entry }: ContainerRule, errors: FieldErrors): void {
  const lint = (text: string, at: FieldErrors) => {
    if (text.startsWith("^") && !isPattern(text))
      at.warn(`${quoted(text)} is compared literally`, "End it with $ to make it a pattern.");
  };
  const { image = "" } = entry;
  lint(image, errors.at("image"));
  if (!image.startsWith("^") && patternSyntax.test(image))
    errors.at("image").warn(`${quoted(image)} is compared literally`, "A pattern starts with ^ and ends with $.");
  errors.each("args", entry.args, lint);
  errors.each("env", entry.env, ({ name }, at) => lint(name, at.at("name")));
}

function commands({ entry, command }: ContainerRule, errors: FieldErrors, terms: Terms, linter: PatternLinter): void {
  for (const [position, matcher] of command.entries()) {
    const [at, text] = [errors.at("command", position), entry.command?.[position] ?? ""];
    if (!terms.patterns && isPattern(text)) {
      at.warn("commands are compared literally", `Write it out, or add the annotation ${annotation.patterns}: "true".`);
    } else linter.warn([matcher], [anyCommand, anyTextInCommand], at);
  }
}

function handlers({ entry }: ContainerRule, errors: FieldErrors, terms: Terms): void {
  for (const { field, commandOf } of terms.exact ? [] : execHandlers) {
    if (commandOf(entry)?.some(isPattern))
      errors.at(...field.split(".")).warn("probes and hooks are compared literally", "Write it out.");
  }
}

function hostPaths({ document, volumes }: Allowlist, errors: FieldErrors, linter: PatternLinter): void {
  // An entry that admits no volume has no rule, so a rule's position is not its entry's.
  const matchers = new Map(volumes.all.map(({ entry, hostPath }) => [entry, hostPath]));
  errors.each("volumes", document.matchingCriteria.volumes, (entry, at) => {
    const hostPath = matchers.get(entry);
    if (hostPath) linter.warn([hostPath], [anyFolder], at.at("hostPath", "path"));
  });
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
