/**
 * Gives as many items as possible a slot of their own that they fit (a maximum bipartite matching, by augmenting
 * paths). Taking the first fit would not do: a wide entry could be spent on a container that also fits a narrow one.
 *
 * `preferred` slots are tried first, so that the usual case takes one test for each item.
 */
export function pairUp<Item, Slot>(
  items: readonly Item[],
  slots: readonly Slot[],
  fits: (item: Item, slot: Slot) => boolean,
  preferred: (item: Item, slot: Slot) => boolean = () => false,
): Map<Item, Slot> {
  const holders = new Map<Slot, Item>();
  const fitting = new Map<Item, Slot[]>();

  function place(item: Item, tried: Set<Slot>): boolean {
    const options = fitting.get(item) ?? slots.filter((slot) => fits(item, slot));
    fitting.set(item, options);
    const free = options.find((slot) => !holders.has(slot));
    const slot = free ?? options.find((slot) => vacate(slot, tried));
    if (slot !== undefined) holders.set(slot, item);
    return slot !== undefined;
  }

  function vacate(slot: Slot, tried: Set<Slot>): boolean {
    const holder = holders.get(slot);
    if (tried.has(slot) || holder === undefined) return false;
    tried.add(slot);
    return place(holder, tried);
  }

  const unplaced = items.filter((item) => {
    const slot = slots.find((slot) => preferred(item, slot) && !holders.has(slot) && fits(item, slot));
    if (slot !== undefined) holders.set(slot, item);
    return slot === undefined;
  });
  for (const item of unplaced) if (holders.size < slots.length) place(item, new Set());
  return new Map([...holders].map(([slot, item]) => [item, slot]));
}
