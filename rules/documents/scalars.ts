// kubectl types unquoted values as go-yaml 2 does, which is neither YAML 1.1 nor 1.2:
// `0644` is octal and `yes` is true, but `12:30` and `2027-01-01` are strings.

const words = new Map<string, boolean | number | null>([
  ..."y Y yes Yes YES true True TRUE on On ON".split(" ").map((word) => [word, true] as const),
  ..."n N no No NO false False FALSE off Off OFF".split(" ").map((word) => [word, false] as const),
  ...["", "~", "null", "Null", "NULL"].map((word) => [word, null] as const),
  ...[".nan", ".NaN", ".NAN"].map((word) => [word, Number.NaN] as const),
  ...[".inf", ".Inf", ".INF"].flatMap((word) => [
    [word, Number.POSITIVE_INFINITY] as const,
    [`+${word}`, Number.POSITIVE_INFINITY] as const,
    [`-${word}`, Number.NEGATIVE_INFINITY] as const,
  ]),
]);

const integer = /^([-+]?)(0x[0-9a-f]+|0o?[0-7]+|0b[01]+|0|[1-9][0-9]*)$/i;
const signedBinary = /^0b([-+])([01]+)$/;
const decimal = /^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)(e[-+]?[0-9]+)?$/i;
const bareFraction = /^\.[0-9]+(_[0-9]+)*(e[-+]?[0-9]+(_[0-9]+)*)?$/i;

/** From here up, Go prints a float with an exponent and an integer without. */
export const largeNumber = 1e6;

/** The value of an unquoted scalar. A large integer is a `bigint`, which keeps its last digits and tells it from a float. */
export function resolvePlain(text: string): string | number | bigint | boolean | null {
  const word = words.get(text);
  if (word !== undefined) return word;
  if (!/^[-+0-9]/.test(text) && !bareFraction.test(text)) return text;
  const digits = text.replaceAll("_", "");
  return parseInteger(digits.replace(signedBinary, "$10b$2")) ?? parseDecimal(digits) ?? text;
}

function parseInteger(text: string): number | bigint | undefined {
  const [, sign, digits] = integer.exec(text) ?? [];
  if (digits === undefined || digits.length > 200) return undefined;
  const size = BigInt(digits.replace(/^0(?=[0-7])/, "0o"));
  const bound = sign === "-" ? 2n ** 63n + 1n : sign === "+" ? 2n ** 63n : 2n ** 64n;
  if (size >= bound) return undefined;
  const value = sign === "-" ? -size : size;
  return size < largeNumber ? Number(value) : value;
}

function parseDecimal(text: string): number | undefined {
  return decimal.test(text) && Number.isFinite(Number(text)) ? Number(text) : undefined;
}
