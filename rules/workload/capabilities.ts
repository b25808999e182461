/** Runtimes take a capability in any letter case, and some take it with `CAP_` in front. */
export function addedCapability(name: string): string {
  const upper = name.toUpperCase();
  return upper.startsWith("CAP_") ? upper.slice(4) : upper;
}

/** containerd drops nothing for `CAP_NET_RAW`, so in `drop` that spelling does not stand for `NET_RAW`. */
export function droppedCapability(name: string): string {
  return name.toUpperCase();
}
