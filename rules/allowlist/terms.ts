import { exemptionLimits, expiryDate, expiryTime } from "../../schemas/documents/allowlist.ts";
import { isDeviceName } from "../../schemas/documents/cdi.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import { dnsLabel, objectName } from "../../schemas/names.ts";
import { unitMs } from "../../schemas/time.ts";
import { constraints } from "../constraints/profiles.ts";
import { FieldErrors } from "../documents/problems.ts";
import { quoted } from "../text/printable.ts";
import type { NameList, Terms } from "./compiled.ts";
import { type AnyOf, anyOf, isPattern, Patterns } from "./patterns.ts";
import { compileRequesters, isRequester } from "./requesters.ts";

/** Reads our annotations. One that cannot be understood is a field error, never a missing restriction. */
export function readTerms(
  annotations: Record<string, string>,
  patterns = new Patterns(),
  errors = new FieldErrors(),
): Terms {
  function read<T>(key: string, parse: (text: string, at: FieldErrors) => T): T | undefined {
    const text = annotations[key];
    return text === undefined ? undefined : parse(text.trim(), errors.at(key));
  }

  function names(key: string, isName: (text: string) => boolean): (NameList & AnyOf) | undefined {
    return read(key, (text, at) => {
      const items = readNames(text, isName, at);
      return { items, ...anyOf(items.map((item) => patterns.matcher(item, at))) };
    });
  }

  read(annotation.serviceAccounts, (_, at) => {
    if (annotations[annotation.namespaces] !== undefined) return;
    at.refuse("anyone can make a service account of that name in their own namespace", `Add ${annotation.namespaces}.`);
  });

  const sidecar = read(annotation.sidecar, oneOf("true", "false")) === "true";
  return {
    requesters: read(annotation.requesters, (text, at) =>
      sidecar
        ? at.refuse(
            "a sidecar allowlist has no holders",
            `Remove it, and limit the allowlist with ${annotation.namespaces}.`,
          )
        : compileRequesters(readNames(text, isRequester, at), (item) => patterns.matcher(item, at)),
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
  return (text: string, errors: FieldErrors): string | undefined =>
    choices.includes(text)
      ? text
      : errors.refuse(`${quoted(text)} is not allowed`, `Write ${choices.map(quoted).join(" or ")}.`);
}

function readNames(text: string, isName: (text: string) => boolean, errors: FieldErrors): string[] {
  const items = splitNames(text);
  if (items.length === 0) errors.refuse("the list is empty", "Give names or patterns, separated by commas.");
  for (const item of items.filter((item) => !isPattern(item) && !isName(item))) {
    errors.refuse(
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

function readExpiry(text: string, errors: FieldErrors): number | undefined {
  if (expiryDate.safeParse(text).success) return Date.parse(text) + unitMs.d;
  if (expiryTime.safeParse(text.toUpperCase()).success) return Date.parse(text.toUpperCase());
  return errors.refuse(`${quoted(text)} is not a date or a time`, "Write it like 2027-06-30 or 2027-06-30T12:00:00Z.");
}

function readLimits(text: string, errors: FieldErrors): Terms["limits"] | undefined {
  const parsed = exemptionLimits.safeParse(parseJson(text));
  if (!parsed.success) {
    return errors.refuse("not a JSON object of lists", `Write it like '{"autogke-no-host-port": [9100]}'.`);
  }
  const limitable = [...constraints.values()].filter(({ limitedBy }) => limitedBy).map(({ exemption }) => exemption);
  for (const exemption of Object.keys(parsed.data).filter((exemption) => !limitable.includes(exemption))) {
    errors.refuse(`${quoted(exemption)} takes no limits`, `These do: ${limitable.join(", ")}.`);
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
