import { type CdiSpec, type Edits, isDeviceName } from "../../schemas/documents/cdi.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { append, collect } from "../collections/lists.ts";
import { nearest } from "../text/nearest.ts";
import { unique } from "../text/order.ts";
import { printable, quoted, truncateList } from "../text/printable.ts";

export interface SpecFile {
  /** As a message should name it. */
  file: string;
  specs: readonly CdiSpec[];
}

interface Definition {
  file: string;
  spec: CdiSpec;
  edits: Edits;
}

/** The devices that some layers of files define. A later layer wins, and a name defined twice in one is unusable. */
export class DeviceRegistry {
  readonly #definitions = new Map<string, Definition[]>();

  constructor(layers: readonly (readonly SpecFile[])[]) {
    for (const layer of layers) {
      const own = new Map<string, Definition[]>();
      for (const { file, specs } of layer)
        for (const spec of specs)
          for (const { name, containerEdits } of spec.devices)
            append(own, `${spec.kind}=${name}`, { file, spec, edits: containerEdits });
      for (const [name, definitions] of own) this.#definitions.set(name, definitions);
    }
  }

  /** In the order in which they apply: a spec's shared edits once, before its devices'. Throws `invalid`, naming each that fails. */
  editsFor(names: readonly string[]): Edits[] {
    const faults = collect(unique(names), (name) => this.#faultOf(name));
    if (faults.length > 0) throw new HallpassError("invalid", truncateList(faults, 10).join(" "));
    const chosen = unique(names).flatMap((name) => this.#definitions.get(name) ?? []);
    return unique(chosen.flatMap(({ spec, edits }) => (spec.containerEdits ? [spec.containerEdits, edits] : [edits])));
  }

  #faultOf(name: string): string | undefined {
    const files = this.#definitions.get(name)?.map(({ file }) => printable(file, 1024)) ?? [];
    if (files.length > 1)
      return `The device ${name} is defined more than once, in ${truncateList(files, 5).join(" and ")}. Keep one.`;
    if (files.length === 1) return undefined;
    if (!isDeviceName(name)) return `${quoted(name)} is not a device's name. Write it like vendor.com/class=name.`;
    const meant = nearest(name, this.#definitions.keys(), 3);
    return `No CDI spec defines the device ${printable(name)}. ${meant ? `Did you mean ${meant}?` : "Add one that does."}`;
  }
}
