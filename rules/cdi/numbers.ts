import { largeNumber } from "../documents/scalars.ts";

/** As Go's `strconv.FormatFloat(value, 'g', -1, 32)`. */
export function floatText(value: number): string {
  const single = Math.fround(value);
  if (Number.isNaN(single)) return "NaN";
  if (!Number.isFinite(single)) return single > 0 ? "+Inf" : "-Inf";
  if (single === 0) return Object.is(single, -0) ? "-0" : "0";
  const shortest = Math.sign(single) * shortestDecimal(Math.abs(single));
  if (Math.abs(shortest) >= 1e-4 && Math.abs(shortest) < largeNumber) return String(shortest);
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
