import { isSafeNumber, LosslessNumber, parse, stringify } from "lossless-json";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import type { RuntimeSpec } from "../../schemas/messages/runtime-spec.ts";
import { isRecord, valueAt } from "../documents/values.ts";
import { printable } from "../text/printable.ts";

// A `config.json` has 64-bit numbers, such as an unlimited rlimit, which JSON.parse would round.

/** Throws `invalid`. It checks only the shapes that edits rely on. */
export function parseRuntimeSpec(text: string, file: string): RuntimeSpec {
  const refuse = (why: string) => new HallpassError("invalid", `${file}: ${printable(why)}. Give an OCI config.json.`);
  let spec: unknown;
  try {
    spec = parse(text, null, (number) => (isSafeNumber(number) ? Number(number) : new LosslessNumber(number)));
  } catch (error) {
    throw refuse(messageOf(error));
  }
  if (isRuntimeSpec(spec)) return spec;
  throw refuse(`${misshapenField(spec) || "the file"} is not of the right type`);
}

export function writeRuntimeSpec(spec: RuntimeSpec, indent?: number): string {
  return `${stringify(spec, undefined, indent)}\n`;
}

const isText = (value: unknown) => typeof value === "string";
const listOf = (isItem: (item: unknown) => boolean) => (value: unknown) => Array.isArray(value) && value.every(isItem);
const mappingOf = (isItem: (item: unknown) => boolean) => (value: unknown) =>
  isRecord(value) && Object.values(value).every((it) => it === null || isItem(it));

const shapes = Object.entries({
  annotations: mappingOf(isText),
  process: isRecord,
  "process.env": listOf(isText),
  "process.user": isRecord,
  "process.user.additionalGids": Array.isArray,
  mounts: listOf((mount) => isRecord(mount) && isText(mount.destination)),
  hooks: mappingOf(Array.isArray),
  linux: isRecord,
  "linux.cgroupsPath": isText,
  "linux.namespaces": listOf(isRecord),
  "linux.devices": listOf(isRecord),
  "linux.netDevices": isRecord,
  "linux.resources": isRecord,
  "linux.resources.devices": listOf(isRecord),
});

function isRuntimeSpec(spec: unknown): spec is RuntimeSpec {
  return isRecord(spec) && !misshapenField(spec);
}

function misshapenField(spec: unknown): string | undefined {
  return shapes.find(([field, fits]) => {
    const value = valueAt(spec, field.split("."));
    return value !== undefined && value !== null && !fits(value);
  })?.[0];
}
