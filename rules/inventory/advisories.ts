import type { Advisory, Affected } from "../../schemas/images/osv.ts";
import { append } from "../collections/lists.ts";

/** What one advisory says of one module. */
export interface AdvisoryEntry {
  advisory: Omit<Advisory, "affected">;
  affected: Affected;
}

/** Advisories, by the modules that they are about. */
export class Advisories {
  readonly #byModule = new Map<string, AdvisoryEntry[]>();
  readonly #ecosystems = new Set<string | undefined>();

  constructor(advisories: Iterable<Advisory>) {
    for (const advisory of advisories) {
      for (const affected of advisory.withdrawn ? [] : advisory.affected) {
        append(this.#byModule, `${affected.package?.ecosystem} ${affected.package?.name}`, { advisory, affected });
        this.#ecosystems.add(affected.package?.ecosystem);
      }
    }
  }

  /** Whether any advisory is about this ecosystem. If none is, its programs are unknown, and not clean. */
  covers(ecosystem: string): boolean {
    return this.#ecosystems.has(ecosystem);
  }

  about(ecosystem: string, module: string): readonly AdvisoryEntry[] {
    return this.#byModule.get(`${ecosystem} ${module}`) ?? [];
  }
}
