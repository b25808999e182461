import { isDeepStrictEqual } from "node:util";
import { KiB } from "../../schemas/limits.ts";
import type { Entry, FileRef, Selector } from "../../schemas/records/catalog.ts";
import { maxQuestionBytes, type ProposedFile, type ProposedSettings } from "../../schemas/records/preview.ts";
import { candidateFor } from "../catalog/candidates.ts";
import { covers, fileId, selectorsOf, selects } from "../catalog/paths.ts";
import { jsonBytes } from "../collections/lists.ts";
import type { ClusterView } from "../status/cluster-view.ts";
import { Approval } from "../sync/approval.ts";
import { allowlistNames } from "../sync/content.ts";
import { compareText } from "../text/order.ts";

/** An installed file that a change of settings may take away, as far as can be told without the cluster. */
export interface FileAtRisk extends FileRef {
  risk: "unapproved" | "unlisted" | "bound" | "replaced";
  allowlists: string[];
}

type Reported = Pick<ClusterView, "files" | "wants">;

/** A change to what one cluster may and must install. */
export class SettingsChange {
  readonly after: ProposedSettings;
  readonly #before: Reach;
  readonly #after: Reach;
  readonly #newlyBound: Selector[];
  readonly #wavesBefore: ProposedSettings["waves"];

  /** Settings that are not known are taken to have installed everything. */
  constructor(before: ProposedSettings | undefined, after: ProposedSettings) {
    const { cluster, sources, approvedPaths, alwaysInstall, bindings, waves } = after;
    this.after = { cluster, sources, approvedPaths, alwaysInstall, bindings, waves };
    this.#wavesBefore = before?.waves;
    this.#before = before ? reachOf(before) : { approved: everythingIn(after), always: everythingIn(after) };
    this.#after = reachOf(after);
    const added = bindings.filter((binding) => !before?.bindings.some((it) => isDeepStrictEqual(it, binding)));
    const paths = added.map(({ path }) => path);
    this.#newlyBound = selectorsOf(paths, sources);
  }

  /** Whether it could take a pass from a workload, whatever the cluster and the catalog hold. */
  get mayNarrow(): boolean {
    const [before, after] = [this.#before, this.#after];
    const isWithin = (inner: Selector[], outer: Selector[]) => inner.every((a) => outer.some((b) => covers(b, a)));
    const bindsMore = this.#newlyBound.some((a) => before.approved.some((b) => covers(a, b) || covers(b, a)));
    const changesWave = !isDeepStrictEqual(this.#wavesBefore, this.after.waves);
    return (
      bindsMore || changesWave || !isWithin(before.approved, after.approved) || !isWithin(before.always, after.always)
    );
  }

  equals(other: SettingsChange): boolean {
    const factsOf = (it: SettingsChange) => [it.#before, it.#newlyBound, it.#wavesBefore, it.after];
    return isDeepStrictEqual(factsOf(this), factsOf(other));
  }

  /** By a cluster's last report. A file that is in no entry any more is listed, without its allowlists. */
  filesAtRisk({ files }: Reported, entries: readonly Entry[]): FileAtRisk[] {
    const byId = new Map(entries.map((entry) => [fileId(entry), entry]));
    return [...files].flatMap(([id, { source, path, installed }]) => {
      const entry = byId.get(id);
      const risk = installed && this.#riskTo({ source, path }, entry);
      const allowlists = entry?.content ? allowlistNames(entry) : (entry?.removal?.names ?? []);
      return risk && (allowlists.length > 0 || !entry?.content) ? { source, path, risk, allowlists } : [];
    });
  }

  /**
   * The files that the cluster might newly install, as many as fit a question, in the order of their uploads. Only it
   * knows what its synchronizers ask for. Those that are likeliest to stand in for an installed file get room first.
   */
  arrivals(cluster: Reported, entries: readonly Entry[]): { files: ProposedFile[]; omitted: number } {
    const isInstalled = (entry: Entry) => cluster.files.get(fileId(entry))?.installed !== undefined;
    const isAlways = (entry: Entry) => has(this.#after.always, entry);
    const names = new Set(entries.filter(isInstalled).flatMap(allowlistNames));
    const rank = (entry: Entry) => (allowlistNames(entry).some((it) => names.has(it)) ? 0 : isAlways(entry) ? 1 : 2);
    const candidates = entries
      .filter((it) => allowlistNames(it).length > 0 && !isInstalled(it) && has(this.#after.approved, it))
      .filter((it) => !has(this.#before.approved, it) || isAlways(it) || cluster.wants(it))
      .sort((a, b) => rank(a) - rank(b));

    let room = maxQuestionBytes - jsonBytes(this.after) - KiB;
    const fitting = candidates.filter((entry) => {
      const size = jsonBytes(proposalOf(entry));
      if (size > room) return false;
      room -= size;
      return true;
    });
    const uploadedAt = ({ content }: Entry) => content?.upload.checkedAt ?? "";
    fitting.sort((a, b) => compareText(uploadedAt(a), uploadedAt(b)) || compareText(fileId(a), fileId(b)));
    return { files: fitting.map(proposalOf), omitted: candidates.length - fitting.length };
  }

  #riskTo(file: FileRef, entry: Entry | undefined): FileAtRisk["risk"] | undefined {
    if (!has(this.#after.approved, file)) return "unapproved";
    if (has(this.#before.always, file) && !has(this.#after.always, file)) return "unlisted";
    if (entry && candidateFor(entry, { waves: this.#wavesBefore }) !== candidateFor(entry, this.after))
      return "replaced";
    return has(this.#newlyBound, file) ? "bound" : undefined;
  }
}

interface Reach {
  approved: Selector[];
  /** The approved part of `alwaysInstall`. */
  always: Selector[];
}

function reachOf(settings: ProposedSettings): Reach {
  const approval = new Approval(settings);
  const approvedOf = (selectors: Selector[]) => selectors.flatMap((it) => approval.narrow(it));
  return {
    approved: approvedOf(everythingIn(settings)),
    always: approvedOf(selectorsOf(settings.alwaysInstall, settings.sources)),
  };
}

function everythingIn({ sources }: ProposedSettings): Selector[] {
  return sources.map(({ name }) => ({ source: name, path: "", below: true }));
}

function has(selectors: readonly Selector[], file: FileRef): boolean {
  return selectors.some((it) => selects(it, file));
}

function proposalOf({ source, path, content }: Entry): ProposedFile {
  const { documents = [], requires = [], images = [] } = content ?? {};
  return {
    documents: documents.filter(({ kind }) => kind === "WorkloadAllowlist"),
    places: [{ source, path, requires, images }],
  };
}
