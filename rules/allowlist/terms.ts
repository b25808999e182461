import { exemptionLimits, expiryDate, expiryTime } from "../../schemas/documents/allowlist.ts";
import { isDeviceName } from "../../schemas/documents/cdi.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import { dnsLabel, objectName } from "../../schemas/names.ts";
import type { FieldError, FieldPath } from "../../schemas/problem.ts";
import { unitMs } from "../../schemas/time.ts";
import { constraints } from "../constraints/profiles.ts";
import { quoted } from "../text/printable.ts";
import type { NameList, Terms } from "./compiled.ts";
import { anyOf, isPattern, type Patterns } from "./patterns.ts";
import { compileRequesters, isRequester } from "./requesters.ts";

export function annotationPath(key: string): FieldPath {
  return ["metadata", "annotations", key];
}

type Refuse = (message: string, remedy: string) => undefined;

/** Reads our annotations. One that cannot be understood is a field error, never a missing restriction. */
export function readTerms(annotations: Record<string, string>, patterns: Patterns, fieldErrors: FieldError[]): Terms {
  function read<T>(key: string, parse: (text: string, refuse: Refuse) => T): T | undefined {
    const text = annotations[key];
    const refuse: Refuse = (message, remedy) => void fieldErrors.push({ path: annotationPath(key), message, remedy });
    return text === undefined ? undefined : parse(text.trim(), refuse);
  }

  function names(key: string, isName: (text: string) => boolean): NameList | undefined {
    const items = read(key, (text, refuse) => readNames(text, isName, refuse));
    return items && { items, ...anyOf(items.map((item) => patterns.matcher(item, annotationPath(key), fieldErrors))) };
  }

  read(annotation.serviceAccounts, (_, refuse) => {
    if (annotations[annotation.namespaces] !== undefined) return;
    refuse("anyone can make a service account of that name in their own namespace", `Add ${annotation.namespaces}.`);
  });

  const sidecar = read(annotation.sidecar, oneOf("true", "false")) === "true";
  const requesters = read(annotation.requesters, (text, refuse) =>
    sidecar
      ? refuse(
          "a sidecar allowlist has no holders",
          `Remove it, and limit the allowlist with ${annotation.namespaces}.`,
        )
      : readNames(text, isRequester, refuse),
  );

  return {
    requesters:
      requesters &&
      compileRequesters(requesters, (item) =>
        patterns.matcher(item, annotationPath(annotation.requesters), fieldErrors),
      ),
    namespaces: names(annotation.namespaces, (text) => dnsLabel.safeParse(text).success),
    serviceAccounts: names(annotation.serviceAccounts, (text) => objectName.safeParse(text).success),
    devices: names(annotation.devices, isDeviceName),
    expiresAt: read(annotation.expires, readExpiry),
    admitsAfterExpiry: read(annotation.onExpiry, oneOf("deny", "warn")) === "warn",
    exact: annotations[annotation.exact] !== undefined,
    strict: read(annotation.strict, oneOf("true", "false")) === "true",
    sidecar,
    patterns: read(annotation.patterns, oneOf("true", "false")) === "true",
    noConnect: read(annotation.noConnect, oneOf("true", "false")) !== "false",
    reason: read(annotation.reason, (text) => text),
    limits: read(annotation.limits, readLimits) ?? new Map(),
  };
}

function oneOf(...choices: string[]) {
  return (text: string, refuse: Refuse): string | undefined =>
    choices.includes(text)
      ? text
      : refuse(`${quoted(text)} is not allowed`, `Write ${choices.map(quoted).join(" or ")}.`);
}

function readNames(text: string, isName: (text: string) => boolean, refuse: Refuse): string[] {
  const items = splitNames(text);
  if (items.length === 0) refuse("the list is empty", "Give names or patterns, separated by commas.");
  for (const item of items.filter((item) => !isPattern(item) && !isName(item))) {
    refuse(
      `${quoted(item)} is neither a name nor a pattern`,
      "Separate names with commas. Write a pattern as ^team-.*$.",
    );
  }
  return items;
}

/** Splits at commas, except inside a pattern such as `^a{1,3}$`. */
function splitNames(text: string): string[] {
  const items: string[] = [];
  let isOpen = false;
  for (const piece of text.split(",").map((piece) => piece.trim())) {
    if (isOpen) items.push(`${items.pop()},${piece}`);
    else if (piece !== "") items.push(piece);
    isOpen = (isOpen || piece.startsWith("^")) && !piece.endsWith("$");
  }
  return items;
}

function readExpiry(text: string, refuse: Refuse): number | undefined {
  if (expiryDate.safeParse(text).success) return Date.parse(text) + unitMs.d;
  if (expiryTime.safeParse(text.toUpperCase()).success) return Date.parse(text.toUpperCase());
  return refuse(`${quoted(text)} is not a date or a time`, "Write it like 2027-06-30 or 2027-06-30T12:00:00Z.");
}

function readLimits(text: string, refuse: Refuse): Terms["limits"] | undefined {
  const parsed = exemptionLimits.safeParse(parseJson(text));
  if (!parsed.success) {
    return refuse("not a JSON object of lists", `Write it like '{"autogke-no-host-port": [9100]}'.`);
  }
  const limitable = [...constraints.values()].filter(({ limitedBy }) => limitedBy).map(({ exemption }) => exemption);
  for (const exemption of Object.keys(parsed.data).filter((exemption) => !limitable.includes(exemption))) {
    refuse(`${quoted(exemption)} takes no limits`, `These do: ${limitable.join(", ")}.`);
  }
  return new Map(Object.entries(parsed.data).map(([exemption, values]) => [exemption, new Set(values.map(String))]));
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
