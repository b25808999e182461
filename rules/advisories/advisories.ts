import type { Advisory, Affected } from "../../schemas/images/osv.ts";
import { append } from "../collections/lists.ts";
import { unique } from "../text/order.ts";

/** What one advisory says of one module. */
export interface AdvisoryEntry {
  advisory: Omit<Advisory, "affected">;
  affected: Affected;
}

/** An advisory that has been validated. A program has few of a database's modules, so it stays text until one is asked about. */
export interface IndexedAdvisory {
  modules: string[];
  /** As bytes, which the garbage collector does not copy. */
  json: Buffer;
}

export function indexAdvisory(advisory: Advisory): IndexedAdvisory {
  const modules = advisory.withdrawn ? [] : unique(advisory.affected.map(moduleOf));
  return { modules, json: Buffer.from(JSON.stringify(advisory)) };
}

function moduleOf(affected: Affected): string {
  return moduleKey(affected.package?.ecosystem, affected.package?.name);
}

/** Either may have any character, but the names in the ecosystems that are matched have no line break. */
function moduleKey(ecosystem: string | undefined, name: string | undefined): string {
  return `${ecosystem}\n${name}`;
}

/** Advisories, by the modules that they are about. */
export class Advisories {
  readonly #texts = new Map<string, Buffer[]>();
  readonly #entries = new Map<string, AdvisoryEntry[]>();
  readonly #ecosystems: Set<string>;
  #below: Map<string, string[]> | undefined;

  constructor(advisories: Iterable<Advisory | IndexedAdvisory>) {
    for (const advisory of advisories) {
      const { modules, json } = "json" in advisory ? advisory : indexAdvisory(advisory);
      for (const module of modules) append(this.#texts, module, json);
    }
    this.#ecosystems = new Set([...this.#texts.keys()].map((key) => key.slice(0, key.lastIndexOf("\n"))));
  }

  /** Whether any advisory is about this ecosystem. If none is, its programs are unknown, and not clean. */
  covers(ecosystem: string): boolean {
    return this.#ecosystems.has(ecosystem);
  }

  about(ecosystem: string, module: string): readonly AdvisoryEntry[] {
    const key = moduleKey(ecosystem, module);
    const texts = this.#texts.get(key);
    if (!texts) return [];
    const entries = this.#entries.get(key) ?? texts.flatMap((json) => entriesFor(key, JSON.parse(json.toString())));
    this.#entries.set(key, entries);
    return entries;
  }

  /** The names of Go modules or packages that start with this path and a slash. */
  namesBelow(path: string): readonly string[] {
    if (!this.#below) {
      this.#below = new Map();
      for (const [ecosystem, name = ""] of [...this.#texts.keys()].map((key) => key.split("\n")))
        for (let end = name.indexOf("/"); ecosystem === "Go" && end > 0; end = name.indexOf("/", end + 1))
          append(this.#below, name.slice(0, end), name);
    }
    return this.#below.get(path) ?? [];
  }
}

function entriesFor(key: string, advisory: Advisory): AdvisoryEntry[] {
  return advisory.affected.filter((it) => moduleOf(it) === key).map((affected) => ({ advisory, affected }));
}
