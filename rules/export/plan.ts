import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { type ExportConfig, locationOf, type Waiver } from "../../schemas/config/source-config.ts";
import { formDecode } from "../../schemas/nats/work.ts";
import type { Entry, FileRef, Selector } from "../../schemas/records/catalog.ts";
import type { Revocation } from "../../schemas/records/revocation.ts";
import type { ExportedFile } from "../../schemas/records/state.ts";
import type { Allowlist, Terms } from "../allowlist/compiled.ts";
import { hasLapsed } from "../allowlist/expiry.ts";
import { digestsByEntry } from "../allowlist/listed-digests.ts";
import { selectorsOf, selects } from "../catalog/paths.ts";
import { collect } from "../collections/lists.ts";
import { hostPort } from "../constraints/host-port.ts";
import { admitsOnlyDigests } from "../matching/image.ts";
import { type Invalidations, invalidationsOf, verifiedImagesIn } from "../revocation/invalidations.ts";
import { tagOf } from "../revocation/tag-links.ts";
import { Bindings } from "../sync/bindings.ts";
import { compileEntry } from "../sync/content.ts";

const unenforced: Record<Waiver, (terms: Terms) => boolean> = {
  namespaces: ({ namespaces, bounds = [] }) => [namespaces, ...bounds.map((it) => it.namespaces)].some(Boolean),
  // GKE has no exemption for anything else that `hallpass.io/limits` can bound.
  ports: ({ limits }) => limits.has(hostPort.exemption),
  images: (terms) => admitsOnlyDigests(terms) || (terms.bounds ?? []).some(({ registries }) => registries),
};

/** Which allowlists belong in one export. */
export class ExportPlan {
  readonly #waive: readonly string[];
  readonly #selectors: Selector[];
  readonly #approved: Selector[] | undefined;
  readonly #bindings: Bindings;

  constructor({ paths, waive }: ExportConfig, config: PipelineConfig) {
    const sources = config.sources.map(locationOf);
    this.#waive = waive;
    this.#selectors = selectorsOf(paths, sources);
    this.#approved = config.approvedPaths && selectorsOf(config.approvedPaths, sources);
    this.#bindings = new Bindings(config.bindings ?? [], sources);
  }

  covers(file: FileRef): boolean {
    return [this.#selectors, this.#approved].every((selectors) => selectors?.some((it) => selects(it, file)) ?? true);
  }

  choose(
    entry: Entry | undefined,
    revocations: readonly Revocation[],
    now: number,
  ): { allowlists: Allowlist[]; skipped: ExportedFile["skipped"] } {
    const all =
      entry && this.covers(entry) ? compileEntry(entry).allowlists.map((it) => this.#bindings.apply(it, entry)) : [];
    const invalidations = invalidationsOf(revocations, verifiedImagesIn([entry]));
    const skipped = all.flatMap((allowlist) => {
      const { name, terms } = allowlist;
      const reason = revocationOf(allowlist, invalidations) ?? this.#objection(terms, now);
      return reason ? { name, reason } : [];
    });
    return { allowlists: all.filter(({ name }) => !skipped.some((it) => it.name === name)), skipped };
  }

  #objection(terms: Terms, now: number): string | undefined {
    if (hasLapsed(terms, now)) return "it has expired";
    if (terms.sidecar) return "GKE has no sidecar allowlists";
    const lost = Object.entries(unenforced).flatMap(([limit, has]) =>
      has(terms) && !this.#waive.includes(limit) ? limit : [],
    );
    return lost.length > 0
      ? `GKE would not enforce its limits on ${lost.join(" and ")}. To export it anyway, add them to waive`
      : undefined;
  }
}

/** GKE cannot refuse one image of several, so an allowlist that lists a revoked digest or tag goes whole. */
function revocationOf(allowlist: Allowlist, { allowlists, images }: Invalidations): string | undefined {
  const own = allowlists.get(allowlist.name);
  if (own) return `it ${own.why}`;
  const entries = digestsByEntry(allowlist);
  const digests = entries.flatMap((it) => it.digests.map(({ digest }) => digest));
  const literals = collect(entries, ({ rule }) => rule.image.literal);
  const tags = collect(literals, (it) => (it.tag && !it.digest ? tagOf(it) : undefined));
  const listed = [...digests, ...tags].find((it) => images.has(it));
  return listed && `it lists ${listed}, which ${images.get(listed)?.why}`;
}

/** Where a file's copy goes. It is YAML, whatever the file was. */
export function exportPath({ source, path }: FileRef): string {
  return `${source}/${path}${path.endsWith(".yaml") ? "" : ".yaml"}`;
}

/** What marks an object as our copy of a file. No other object is ever changed. */
export function ownerLabels({ source, path }: FileRef): Record<string, string> {
  return { "hallpass-source": source, "hallpass-path": encodeURIComponent(path) };
}

/** The file that an object is our copy of. */
export function ownerOf(objectPath: string, labels: Readonly<Record<string, unknown>>): FileRef | undefined {
  const file = { source: String(labels["hallpass-source"]), path: formDecode(String(labels["hallpass-path"])) };
  return exportPath(file) === objectPath ? file : undefined;
}
