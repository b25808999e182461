import * as z from "zod";
import { type ArgumentType, policyLimits } from "../../schemas/documents/tracing-policy.ts";
import type { FieldErrors } from "../documents/problems.ts";
import { nearest } from "../text/nearest.ts";
import { quoted } from "../text/printable.ts";
import type { Range } from "./policy.ts";

// Reads one value of a filter.

export type RawValue = string | number;

export interface Width {
  bytes: number;
  isSigned: boolean;
}

/** Of a type that is a number. */
export function widthOf(type: ArgumentType): Width | undefined {
  const [, unsigned, bits] = /^(u?)int(\d*)$/.exec(type) ?? [];
  if (bits !== undefined) return { bytes: Number(bits || 32) / 8, isSigned: !unsigned };
  return /^(size_t|syscall64|cap_)/.test(type) ? { bytes: 8, isSigned: false } : undefined;
}

/** As in C, and in Tetragon, a leading 0 means octal. All of a type's bits may be written with either sign. */
export function readNumber(written: RawValue, { bytes, isSigned }: Width, errors: FieldErrors): bigint | undefined {
  const [, sign, digits] = /^(-?)(0x[0-9a-f]+|0[0-7]*|[1-9]\d*)$/i.exec(String(written)) ?? [];
  if (!digits)
    return errors.refuse(`${quoted(String(written))} is not a number`, "Write one such as 42, -1, 0x2a or 052.");
  const [number, bits] = [BigInt(digits.replace(/^0(?=\d)/, "0o")) * (sign ? -1n : 1n), 8 * bytes];
  if (BigInt.asIntN(bits, number) !== number && BigInt.asUintN(bits, number) !== number)
    return errors.refuse(
      `${quoted(String(written))} does not fit in ${bits} bits`,
      "Correct it, or the argument's type.",
    );
  return isSigned ? BigInt.asIntN(bits, number) : BigInt.asUintN(bits, number);
}

export function readText(written: RawValue, errors: FieldErrors): string | undefined {
  if (typeof written === "number") return errors.refuse("expected text, found a number", "Put the value in quotes.");
  if (/\$\{\w+\}/.test(written)) return errors.refuse(`${quoted(written)} has a placeholder`, "Fill it in.");
  if (written.includes("\0")) return errors.refuse("it has a NUL, at which the kernel's strings end", "Remove it.");
  if (Buffer.byteLength(written) <= policyLimits.valueBytes) return written;
  return errors.refuse(
    `it is longer than the limit of ${policyLimits.valueBytes} bytes`,
    "Match a part of it, with Prefix or Postfix.",
  );
}

/** An address or a network. IPv4 is mapped into IPv6. */
export function readNetwork(written: RawValue, errors: FieldErrors): Range | undefined {
  const text = readText(written, errors);
  const [, address = "", length] = /^([\da-f.:]+)(?:\/(\d{1,3}))?$/i.exec(text ?? "") ?? [];
  const max = z.ipv4().safeParse(address).success ? 32 : z.ipv6().safeParse(address).success ? 128 : -1;
  if (Number(length ?? 0) <= max)
    return {
      bytes: bytesOfAddress(max === 32 ? `::ffff:${address}` : address),
      bits: 128 - max + Number(length ?? max),
    };
  return text === undefined
    ? undefined
    : errors.refuse(`${quoted(text)} is not an address`, "Write one such as 10.0.0.1, 10.0.0.0/8 or fd00::/8.");
}

function bytesOfAddress(ipv6: string): Uint8Array {
  const [head = [], tail = []] = new URL(`http://[${ipv6}]`).hostname
    .slice(1, -1)
    .split("::")
    .map((part) => part.split(":"));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill(""), ...tail];
  return Buffer.from(groups.map((group) => group.padStart(4, "0")).join(""), "hex");
}

export function readConstant(
  written: RawValue,
  names: ReadonlyMap<string, number>,
  errors: FieldErrors,
): number | undefined {
  const number = names.get(String(written));
  const meant = nearest(String(written), names.keys(), 100);
  return (
    number ?? errors.refuse(`${quoted(String(written))} is not a name that is known here`, `Did you mean ${meant}?`)
  );
}
