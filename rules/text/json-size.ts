/** Whether JSON may hold more than `most` values. Parsed, each can take a hundred times the bytes of its text. */
export function mayHaveMoreValues(json: string, most: number): boolean {
  const starts = /[,[{]/g;
  for (let count = 0; starts.test(json); ) if (++count > most) return true;
  return false;
}
