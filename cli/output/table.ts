import { printable } from "../../rules/text/printable.ts";

/** Columns, padded. Every cell is made printable. A row's `notes` follow it, indented. */
export function table(heading: string[], rows: { cells: string[]; notes?: string[] }[]): string[] {
  const all = [{ cells: heading, notes: [] }, ...rows].map(({ cells, notes = [] }) => ({
    cells: cells.map((cell) => printable(cell, 1100)),
    notes,
  }));
  const widths = heading.map((_, column) =>
    all.reduce((widest, { cells }) => Math.max(widest, Math.min(60, cells[column]?.length ?? 0)), 0),
  );
  return all.flatMap(({ cells, notes }) => [
    cells
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
    ...notes.map((text) => `  ${printable(text, 2000)}`),
  ]);
}
