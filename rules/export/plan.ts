import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { type ExportConfig, locationOf, type Waiver } from "../../schemas/config/source-config.ts";
import type { Entry, FileRef, Selector } from "../../schemas/records/catalog.ts";
import type { Revocation } from "../../schemas/records/revocation.ts";
import type { ExportedFile } from "../../schemas/records/state.ts";
import { hasLapsed } from "../allowlist/expiry.ts";
import { selectorsOf, selects } from "../catalog/paths.ts";
import { invalidationsOf, verifiedImagesIn } from "../revocation/invalidations.ts";
import { Bindings } from "../sync/bindings.ts";
import { compileEntry } from "../sync/content.ts";
import { type Basis, factsOf, revocationOf } from "./basis.ts";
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
  ): { copies: Copy[] } & Pick<ExportedFile, "skipped" | "basis"> {
    const [copies, skipped]: [Copy[], ExportedFile["skipped"]] = [[], []];
    if (!entry || !this.covers(entry)) return { copies, skipped };
    const basis: Basis = { trust: entry.trust, images: verifiedImagesIn([entry]), copies: [] };
    const invalidations = invalidationsOf(revocations, basis.images);
    const judged = compileEntry(entry)
      .allowlists.map((it) => this.#bindings.apply(it, entry))
      .map((allowlist) => ({ allowlist, objection: objectionTo(allowlist, this.#waive) }));
    // One that is revoked or has expired keeps its place, so that the others' objects do not move.
    const first = judged.find(({ objection }) => !objection)?.allowlist;
    for (const { allowlist, objection } of judged) {
      const copy = copyOf(entry, gkeDocument(allowlist), allowlist === first);
      const expiry = hasLapsed(allowlist.terms, now) ? "it has expired" : undefined;
      const facts = factsOf(allowlist, copy);
      const reason = revocationOf(facts, invalidations) ?? expiry ?? objection ?? this.#whyTooLong(copy);
      if (reason) skipped.push({ name: allowlist.name, reason });
      else {
        copies.push(copy);
        basis.copies.push(facts);
      }
    }
    return { copies, skipped, basis: entry.content && basis };
  }

  #whyTooLong({ path }: Copy): string | undefined {
    if (Buffer.byteLength(this.#folder + path) <= maxPathBytes) return undefined;
    return `its object's name would be over GCS's limit of ${maxPathBytes} bytes. Give the file a shorter path`;
  }
}
