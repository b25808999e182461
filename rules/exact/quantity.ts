const binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const exponents: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** One spelling for each amount, since the API server stores `1024Mi` as `1Gi`, and `1` as `"1"`. */
export function canonicalQuantity(written: unknown): unknown {
  const [, digits, unit = ""] =
    /^([+-]?[\d.]+(?:[eE][+-]?\d+)?)([KMGTPE]i|[numkMGTPE])?$/.exec(String(written).trim()) ?? [];
  const amount = binary.includes(unit)
    ? Number(digits) * 1024 ** (binary.indexOf(unit) + 1)
    : Number(unit ? `${digits}e${exponents[unit]}` : digits);
  if (Number.isNaN(amount)) return written;
  const power = binary.findLastIndex((_, at) => amount !== 0 && amount % 1024 ** (at + 1) === 0) + 1;
  return `${amount / 1024 ** power}${binary[power - 1] ?? ""}`;
}
