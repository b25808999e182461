import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { FieldError, FieldPath } from "../../schemas/problem.ts";
import { constraints, inertExemptions } from "../constraints/profiles.ts";
import { nearest } from "../text/nearest.ts";
import { quoted } from "../text/printable.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { hostNamespaces } from "../workload/workload.ts";
import { admitsAnyArgument, admitsAnyFolder, admitsAnyImage, admitsAnyRegistry, hasWildcard } from "./breadth.ts";
import { type Allowlist, type ContainerRule, entryLists } from "./compiled.ts";
import { expiryNotice } from "./expiry.ts";
import { isPattern, Patterns } from "./patterns.ts";
import { annotationPath } from "./terms.ts";

/** Finds what is valid, but wider than it looks or unlikely to be what its author meant. */
export function lintAllowlist(allowlist: Allowlist, now: number): FieldError[] {
  const containers = entryLists.flatMap((list) =>
    allowlist[list].map((rule, position) => ({ rule, at: ["matchingCriteria", list, position] })),
  );
  return [
    ...anyNamespace(allowlist),
    ...anyRequester(allowlist),
    ...expiry(allowlist, now),
    ...exemptions(allowlist),
    ...anyDevice(allowlist),
    ...containers.flatMap(({ rule, at }) => [
      ...image(rule, at, allowlist),
      ...args(rule, at),
      ...halfPatterns(rule, at),
      ...commands(rule, at, allowlist),
      ...handlers(rule, at, allowlist),
    ]),
    ...hostPathPatterns(allowlist),
    ...podFieldsOfSidecar(allowlist),
    ...unusedDigests(allowlist),
  ];
}

function* anyNamespace({ terms }: Allowlist): Iterable<FieldError> {
  if (terms.namespaces && !["qzx", "wv-7"].every(terms.namespaces.test)) return;
  yield {
    path: ["metadata", "annotations"],
    message: "any namespace may use this allowlist",
    remedy: `Limit it with the annotation ${annotation.namespaces}.`,
  };
}

function* anyRequester({ terms }: Allowlist): Iterable<FieldError> {
  const groups = ["system:authenticated", "system:serviceaccounts"];
  if (!["qzx", "system:serviceaccount:qzx:wv"].some((username) => terms.requesters?.includes({ username, groups })))
    return;
  yield {
    path: annotationPath(annotation.requesters),
    message: "anyone who can create a pod in its namespaces holds this allowlist",
    remedy: "Name the users, groups or service accounts that install the workload.",
  };
}

function* anyDevice({ terms }: Allowlist): Iterable<FieldError> {
  if (!terms.devices?.test("qzx.example/wv=7")) return;
  yield {
    path: annotationPath(annotation.devices),
    message: "it admits any vendor's device",
    remedy: "Name the vendor and the class.",
  };
}

function* expiry({ terms }: Allowlist, now: number): Iterable<FieldError> {
  const notice = expiryNotice(terms, now);
  if (!notice) return;
  yield {
    path: annotationPath(annotation.expires),
    message: notice,
    remedy: "Set a later time if it is still needed.",
  };
}

function* exemptions({ document, terms }: Allowlist): Iterable<FieldError> {
  const known = [...constraints.keys(), ...inertExemptions];
  if (!document.exemptions?.length && !terms.devices) {
    yield {
      path: ["exemptions"],
      message: "there are none, so it grants nothing",
      remedy: "List those that it needs.",
    };
  }
  for (const [position, exemption] of (document.exemptions ?? []).entries()) {
    const path = ["exemptions", position];
    if (!known.includes(exemption)) {
      yield {
        path,
        message: `unknown exemption ${quoted(exemption)}`,
        remedy: `Did you mean ${nearest(exemption, known)}?`,
      };
    } else if (constraints.get(exemption)?.limitedBy && !terms.limits.has(exemption)) {
      yield { path, message: `nothing limits ${exemption}`, remedy: `List what it permits in ${annotation.limits}.` };
    }
  }
}

function* image({ entry, image }: ContainerRule, at: FieldPath, { terms }: Allowlist): Iterable<FieldError> {
  const path = [...at, "image"];
  const remedy = "Name the registry and the repository.";
  if (terms.strict) {
    if (image.digests.size > 0 || image.literal?.digest) return;
    yield { path, message: "a strict allowlist admits it only by digest", remedy: "Add it to containerImageDigests." };
  } else if (image.pattern && admitsAnyImage(image.pattern)) {
    yield { path, message: "the pattern admits any image, from any registry", remedy };
  } else if (image.pattern && admitsAnyRegistry(image.pattern, entry.image ?? "")) {
    yield { path, message: "the pattern admits any registry", remedy };
  } else if (image.pattern && entry.image?.includes("@sha256")) {
    yield { path, message: "a pattern is never compared with a digest", remedy: "Use containerImageDigests." };
  }
}

const wildcard = {
  message: "the pattern admits any text in a command, and a shell would run it",
  remedy: "In place of .* or .+, list the characters that may vary, such as [A-Za-z0-9._-]+.",
};

function* args({ entry, argsInOrder }: ContainerRule, at: FieldPath): Iterable<FieldError> {
  const words = [...(entry.command ?? []), ...(entry.args ?? [])];
  const isScript =
    words.some((it) => /(^|\/)(ba|da|a|k|z)?sh$/.test(it)) && words.some((it) => /^-[a-z]*c[a-z]*$/.test(it));
  for (const [position, arg] of argsInOrder.entries()) {
    const [path, text] = [[...at, "args", position], entry.args?.[position] ?? ""];
    if (admitsAnyArgument(arg)) {
      yield { path, message: "the pattern admits any argument", remedy: "Start it with the flag." };
    } else if (isScript && isPattern(text) && hasWildcard(text)) yield { path, ...wildcard };
  }
}

function* halfPatterns({ entry }: ContainerRule, at: FieldPath): Iterable<FieldError> {
  const values = [
    { text: entry.image ?? "", path: [...at, "image"] },
    ...(entry.args ?? []).map((text, position) => ({ text, path: [...at, "args", position] })),
    ...(entry.env ?? []).map(({ name }, position) => ({ text: name, path: [...at, "env", position, "name"] })),
  ];
  for (const { text, path } of values) {
    if (!text.startsWith("^") || isPattern(text)) continue;
    yield { path, message: `${quoted(text)} is compared literally`, remedy: "End it with $ to make it a pattern." };
  }
}

const orUsePatterns = `Write it out, or add the annotation ${annotation.patterns}: "true".`;

function* commands({ entry, command }: ContainerRule, at: FieldPath, { terms }: Allowlist): Iterable<FieldError> {
  for (const [position, matcher] of command.entries()) {
    const [path, text] = [[...at, "command", position], entry.command?.[position] ?? ""];
    if (!terms.patterns && isPattern(text)) {
      yield { path, message: "commands are compared literally", remedy: orUsePatterns };
    } else if (admitsAnyArgument(matcher)) {
      yield { path, message: "the pattern admits any command", remedy: "Spell out all that does not vary." };
    } else if (isPattern(text) && hasWildcard(text)) yield { path, ...wildcard };
  }
}

function* hostPathPatterns({ document }: Allowlist): Iterable<FieldError> {
  for (const [position, { hostPath }] of (document.matchingCriteria.volumes ?? []).entries()) {
    const path = ["matchingCriteria", "volumes", position, "hostPath", "path"];
    if (!hostPath || !admitsAnyFolder(new Patterns().matcher(hostPath.path, path, []))) continue;
    yield {
      path,
      message: "the pattern admits any folder of the host",
      remedy: "Start it with the folder that the workload owns.",
    };
  }
}

function* handlers({ entry }: ContainerRule, at: FieldPath, { terms }: Allowlist): Iterable<FieldError> {
  for (const { field, commandOf } of terms.exact ? [] : execHandlers) {
    if (!commandOf(entry)?.some(isPattern)) continue;
    yield {
      path: [...at, ...field.split(".")],
      message: "probes and hooks are compared literally",
      remedy: "Write it out.",
    };
  }
}

function* podFieldsOfSidecar({ document, terms }: Allowlist): Iterable<FieldError> {
  for (const field of terms.sidecar ? hostNamespaces : []) {
    if (!document.matchingCriteria[field]) continue;
    const remedy = "Remove it. The pod needs an allowlist of its own for that.";
    yield { path: ["matchingCriteria", field], message: "a sidecar allowlist grants nothing to the pod", remedy };
  }
}

function* unusedDigests({ document, initContainers, containers }: Allowlist): Iterable<FieldError> {
  const names = new Set([...initContainers, ...containers].map(({ entry }) => entry.name));
  for (const [position, { containerName }] of (document.containerImageDigests ?? []).entries()) {
    if (names.has(containerName)) continue;
    yield {
      path: ["containerImageDigests", position, "containerName"],
      message: `no container is named ${quoted(containerName)}`,
      remedy: "Use the name of an entry in matchingCriteria.",
    };
  }
}
