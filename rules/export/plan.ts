import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { type ExportConfig, locationOf, type Waiver } from "../../schemas/config/source-config.ts";
import type { Entry, FileRef, Selector } from "../../schemas/records/catalog.ts";
import type { Revocation } from "../../schemas/records/revocation.ts";
import type { ExportedFile } from "../../schemas/records/state.ts";
import type { Allowlist, Invalidations } from "../allowlist/compiled.ts";
import { hasLapsed } from "../allowlist/expiry.ts";
import { digestsByEntry } from "../allowlist/listed-digests.ts";
import { selectorsOf, selects } from "../catalog/paths.ts";
import { collect } from "../collections/lists.ts";
import { invalidationsOf, verifiedImagesIn } from "../revocation/invalidations.ts";
import { tagOf } from "../revocation/tag-links.ts";
import { Bindings } from "../sync/bindings.ts";
import { compileEntry } from "../sync/content.ts";
import { gkeDocument } from "./gke-document.ts";
import { objectionTo } from "./objections.ts";
import { type Copy, copyOf } from "./objects.ts";

/** GCS's limit on an object's name. */
const maxPathBytes = 1024;

/** Which allowlists belong in one export. */
export class ExportPlan {
  readonly #waive: readonly Waiver[];
  readonly #folder: string;
  readonly #selectors: Selector[];
  readonly #approved: Selector[] | undefined;
  readonly #bindings: Bindings;

  constructor({ url, paths, waive }: ExportConfig, config: PipelineConfig) {
    const sources = config.sources.map(locationOf);
    this.#waive = waive;
    this.#folder = locationOf({ url }).prefix;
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
  ): { copies: Copy[]; skipped: ExportedFile["skipped"] } {
    const [copies, skipped]: [Copy[], ExportedFile["skipped"]] = [[], []];
    if (!entry || !this.covers(entry)) return { copies, skipped };
    const invalidations = invalidationsOf(revocations, verifiedImagesIn([entry]));
    const judged = compileEntry(entry)
      .allowlists.map((it) => this.#bindings.apply(it, entry))
      .map((allowlist) => ({ allowlist, objection: objectionTo(allowlist, this.#waive) }));
    // One that is revoked or has expired keeps its place, so that the others' objects do not move.
    const first = judged.find(({ objection }) => !objection)?.allowlist;
    for (const { allowlist, objection } of judged) {
      const copy = copyOf(entry, gkeDocument(allowlist), allowlist === first);
      const expiry = hasLapsed(allowlist.terms, now) ? "it has expired" : undefined;
      const reason = revocationOf(allowlist, invalidations) ?? expiry ?? objection ?? this.#whyTooLong(copy);
      if (reason) skipped.push({ name: allowlist.name, reason });
      else copies.push(copy);
    }
    return { copies, skipped };
  }

  #whyTooLong({ path }: Copy): string | undefined {
    if (Buffer.byteLength(this.#folder + path) <= maxPathBytes) return undefined;
    return `its object's name would be over GCS's limit of ${maxPathBytes} bytes. Give the file a shorter path`;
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
