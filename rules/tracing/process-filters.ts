import type { SelectorSpec } from "../../schemas/documents/tracing-policy.ts";
import type { FieldErrors } from "../documents/problems.ts";
import { textTest } from "./argument-filters.ts";
import { capabilityBits } from "./constants.ts";
import type { Filter } from "./policy.ts";
import { readConstant, readNumber, type Width } from "./values.ts";

// The filters that are about the process, whatever the hook.

const id: Width = { bytes: 4, isSigned: false };

export function readProcessFilters(selector: SelectorSpec, errors: FieldErrors): Filter[] {
  return [
    ...errors.each("matchNamespaces", selector.matchNamespaces, ofNamespace),
    ...errors.each("matchCapabilities", selector.matchCapabilities, ofCapabilities),
    ...errors.each("matchPIDs", selector.matchPIDs, ofPid),
    ...errors.each("matchBinaries", selector.matchBinaries, ofBinary),
  ];
}

function ofNamespace(
  { namespace, operator, values }: SelectorSpec["matchNamespaces"][number],
  errors: FieldErrors,
): Filter {
  const numbers = errors.each("values", values, (value, at) =>
    value === "host_ns" ? undefined : readNumber(value, id, at),
  );
  return {
    subject: namespace,
    test: { is: "in", numbers, orHost: values.includes("host_ns") },
    isNegated: operator === "NotIn",
  };
}

/** `In` is any of them, and `NotIn` none. */
function ofCapabilities(
  { type, operator, values, isNamespaceCapability }: SelectorSpec["matchCapabilities"][number],
  errors: FieldErrors,
): Filter[] {
  const bits = errors.each("values", values, (value, at) => readConstant(value, capabilityBits, at));
  const operand = bits.reduce((all, bit) => all | (1n << BigInt(bit)), 0n);
  const inUserNamespace: Filter = { subject: "User", test: { is: "in", numbers: [], orHost: true }, isNegated: true };
  return [
    ...(isNamespaceCapability ? [inUserNamespace] : []),
    { subject: type, test: { is: "masked by", operand }, isNegated: operator === "NotIn" },
  ];
}

function ofPid(
  { operator, values, followForks, isNamespacePID }: SelectorSpec["matchPIDs"][number],
  errors: FieldErrors,
): Filter {
  const numbers = errors.each("values", values, (value, at) => readNumber(value, id, at));
  return {
    subject: isNamespacePID ? "namespace pid" : "pid",
    test: { is: followForks ? "descended from" : "in", numbers },
    isNegated: operator === "NotIn",
  };
}

function ofBinary({ operator, values }: SelectorSpec["matchBinaries"][number], errors: FieldErrors): Filter {
  const is = operator.endsWith("In") ? "equal" : operator.endsWith("Prefix") ? "prefix" : "postfix";
  for (const [position, value] of is === "postfix" ? [] : values.entries()) {
    if (!String(value).startsWith("/"))
      errors.at("values", position).refuse("a binary's path starts with /", "Give the whole path, or use Postfix.");
  }
  return { subject: "binary", test: textTest(is, values, errors), isNegated: operator.startsWith("Not") };
}
