import { resolvePlain } from "../documents/scalars.ts";

// Where it wants text, the CDI library takes a number and prints it: an integer in full, and any other as a 32-bit float.

/** From here on a float is printed with an exponent, so a number's value no longer says what its text is. */
const large = 1e6;

const unquotedWord = /(?<=^|[\s[{,:])[-+.\d][\w.+-]*(?=$|[\s\]},])/g;
const integer = /^([-+]?)(0x[0-9a-f]+|0o?[0-7]+|0b[01]+|[1-9]\d*)$/i;

/** Nothing for a large number. Any other has one text, whether it was written as an integer or as a float. */
export function textOfNumber(value: number): string | undefined {
  return Math.abs(value) >= large ? undefined : floatText(value);
}

/**
 * Parsing loses what tells `1e6` from `1000000`, and the last digits of a long integer. So this gives a copy of a file in
 * which each large number is replaced with its position in `texts`. The copy has the same structure, but its strings may differ.
 */
export function withLargeNumbersListed(file: string): { copy: string; texts: string[] } {
  const texts: string[] = [];
  const copy = file.replace(unquotedWord, (word) => {
    const value = resolvePlain(word);
    if (typeof value !== "number" || !(Math.abs(value) >= large)) return word;
    return String(texts.push(integerText(word) ?? floatText(value)) - 1);
  });
  return { copy, texts };
}

/** One that does not fit in 64 bits is a float. */
function integerText(word: string): string | undefined {
  const [, sign, digits] = integer.exec(word.replaceAll("_", "")) ?? [];
  if (digits === undefined) return undefined;
  const value = BigInt(digits.replace(/^0(?=\d)/, "0o")) * (sign === "-" ? -1n : 1n);
  return (sign ? BigInt.asIntN(64, value) : BigInt.asUintN(64, value)) === value ? String(value) : undefined;
}

/** As Go's `strconv.FormatFloat(value, 'g', -1, 32)`. */
function floatText(value: number): string {
  const single = Math.fround(value);
  if (Number.isNaN(single)) return "NaN";
  if (!Number.isFinite(single)) return single > 0 ? "+Inf" : "-Inf";
  if (single === 0) return Object.is(single, -0) ? "-0" : "0";
  const shortest = Math.sign(single) * shortestDecimal(Math.abs(single));
  if (Math.abs(shortest) >= 1e-4 && Math.abs(shortest) < large) return String(shortest);
  return shortest.toExponential().replace(/(?<=e[-+])\d$/, "0$&");
}

/** Of the shortest decimals that round to a 32-bit float, the nearest. Go breaks a tie towards an even digit, and JavaScript upwards. */
function shortestDecimal(single: number): number {
  const [mantissa = "", exponent] = single.toExponential(100).split("e");
  const digits = mantissa.replace(".", "").replace(/0+$/, "");
  for (let count = 1; count < digits.length; count++) {
    const [below, rest] = [Number(digits.slice(0, count)), digits.slice(count)];
    const isAboveNearer = rest === "5" ? below % 2 === 1 : rest > "5";
    const fitting = (isAboveNearer ? [below + 1, below] : [below, below + 1])
      .map((it) => Number(`${it}e${Number(exponent) + 1 - count}`))
      .find((it) => Math.fround(it) === single);
    if (fitting !== undefined) return fitting;
  }
  return single;
}
