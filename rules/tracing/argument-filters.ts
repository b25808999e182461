import type { ArgumentType } from "../../schemas/documents/tracing-policy.ts";
import type { FieldErrors } from "../documents/problems.ts";
import { quoted } from "../text/printable.ts";
import { capabilityBits, socketConstants } from "./constants.ts";
import type { EndpointField, Filter, Range, Subject, Test } from "./policy.ts";
import { type RawValue, readConstant, readNetwork, readNumber, readText, widthOf } from "./values.ts";

// The operators of `matchArgs` and `matchReturnArgs`, by what each can be asked of.

interface Operand {
  type: ArgumentType;
  values: RawValue[];
  /** The calls in one of the policy's lists, where the argument is a call's number. */
  callsIn?(list: string): string[] | undefined;
}

type Operator = (operand: Operand, errors: FieldErrors) => Test | undefined;

function numbersOf({ type, values }: Operand, errors: FieldErrors): bigint[] {
  const width = widthOf(type) ?? { bytes: 8, isSigned: false };
  return errors.each("values", values, (value, at) =>
    type.startsWith("cap_") && /^CAP_/.test(String(value))
      ? 1n << BigInt(readConstant(value, capabilityBits, at) ?? 0)
      : readNumber(value, width, at),
  );
}

const among: Operator = (operand, errors) => {
  const listIn = (value: RawValue) => /^list:(.*)$/.exec(String(value))?.[1];
  const calls = errors.each("values", operand.values, (value, at) => {
    const list = listIn(value);
    if (list === undefined) return undefined;
    return (
      operand.callsIn?.(list) ??
      at.refuse(
        `${quoted(String(value))} is no list of system calls, or the argument is not a call's number`,
        "Declare it under lists, and use it on argument 4 of raw_syscalls.",
      )
    );
  });
  // The others keep their positions, for their own errors.
  const numbers = numbersOf(
    { ...operand, values: operand.values.map((it) => (listIn(it) === undefined ? it : 0)) },
    errors,
  );
  return { is: "in", calls, numbers: numbers.filter((_, at) => listIn(operand.values[at] ?? "") === undefined) };
};

const mask: Operator = (operand, errors) => ({
  is: "masked by",
  operand: numbersOf(operand, errors).reduce((all, bits) => all | bits, 0n),
});

/** Any one value will do, so the loosest counts. */
function beyond(is: "above" | "below"): Operator {
  return (operand, errors) => {
    const sorted = numbersOf(operand, errors).sort((a, b) => Number(a - b));
    return { is, operand: sorted.at(is === "above" ? 0 : -1) ?? 0n };
  };
}

export function textTest(is: "equal" | "prefix" | "postfix", values: RawValue[], errors: FieldErrors): Test {
  const texts = errors.each("values", values, (value, at) =>
    value === "" && is !== "equal"
      ? at.refuse("everything begins and ends with the empty text", "Give some text, or remove the filter.")
      : readText(value, at),
  );
  return { is, texts };
}

function text(is: "equal" | "prefix" | "postfix"): Operator {
  return ({ values }, errors) => textTest(is, values, errors);
}

function address(field: EndpointField): Operator {
  return ({ values }, errors) => ({ is: "field", field, ranges: errors.each("values", values, readNetwork) });
}

/** Ports are kept big-endian, and the kernel's own constants little-endian. */
function short(field: EndpointField, names?: ReadonlyMap<string, number>): Operator {
  const rangeOf = (value: RawValue, at: FieldErrors): Range => {
    const number =
      names && !/^\d/.test(String(value))
        ? readConstant(value, names, at)
        : readNumber(value, { bytes: 2, isSigned: false }, at);
    const bytes = Uint8Array.of(Number(number) >> 8, Number(number));
    return { bytes: names ? bytes.reverse() : bytes, bits: 16 };
  };
  return ({ values }, errors) => ({ is: "field", field, ranges: errors.each("values", values, rangeOf) });
}

/** Those below 1024. */
function privileged(field: EndpointField): Operator {
  return () => ({ is: "field", field, ranges: [{ bytes: Uint8Array.of(0, 0), bits: 6 }] });
}

const ofEndpoints = {
  SAddr: address("source"),
  DAddr: address("destination"),
  SPort: short("sourcePort"),
  DPort: short("destinationPort"),
  SPortPriv: privileged("sourcePort"),
  DPortPriv: privileged("destinationPort"),
};

/** Each of `negatable` also has a form that starts with Not. */
const families = {
  number: {
    negatable: { Equal: among, InMap: among },
    plain: {
      Mask: mask,
      GT: beyond("above"),
      LT: beyond("below"),
      GreaterThan: beyond("above"),
      LessThan: beyond("below"),
    },
  },
  text: { negatable: { Equal: text("equal"), Prefix: text("prefix"), Postfix: text("postfix") }, plain: {} },
  sockaddr: { negatable: ofEndpoints, plain: { Family: short("family", socketConstants.family) } },
  sock: {
    negatable: ofEndpoints,
    plain: {
      Family: short("family", socketConstants.family),
      Protocol: short("protocol", socketConstants.protocol),
      State: short("state", socketConstants.state),
    },
  },
};

function operatorsFor(type: ArgumentType): Map<string, Operator> {
  if (type === "cred" || type === "nop") return new Map();
  const { negatable, plain } =
    families[type === "sock" || type === "sockaddr" ? type : widthOf(type) ? "number" : "text"];
  const negated = Object.entries(negatable).map(([name, operator]) => [`Not${name}`, operator] as const);
  return new Map([...Object.entries(negatable), ...negated, ...Object.entries<Operator>(plain)]);
}

export function readArgumentFilter(
  subject: Subject,
  name: string,
  operand: Operand,
  errors: FieldErrors,
): Filter | undefined {
  const operators = operatorsFor(operand.type);
  const operator = operators.get(name);
  if (!operator) {
    const remedy =
      operators.size > 0 ? `Write one of ${[...operators.keys()].join(", ")}.` : "Filter on another argument.";
    return errors.at("operator").refuse(`${quoted(name)} is not supported for the type ${operand.type}`, remedy);
  }
  const [takesValues, hasValues] = [!name.endsWith("Priv"), operand.values.length > 0];
  if (takesValues && !hasValues) return errors.at("values").refuse("missing", "Give at least one value.");
  if (hasValues && !takesValues) return errors.at("values").refuse(`${name} takes no values`, "Remove them.");
  const test = operator(operand, errors);
  return test && { subject, test, isNegated: name.startsWith("Not") };
}
