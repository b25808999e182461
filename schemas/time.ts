export const unitMs = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 } as const;

/** Reads a time such as `90s` or `10m`. */
export function millisecondsIn(text: string): number | undefined {
  const [, count, unit] = /^(\d{1,9})(ms|s|m|h|d)$/.exec(text) ?? [];
  const scale = Object.entries(unitMs).find(([name]) => name === unit)?.[1];
  return scale && Number(count) * scale;
}
