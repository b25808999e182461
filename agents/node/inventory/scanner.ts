import type { Clock } from "../../../clients/control/clock.ts";
import { append } from "../../../rules/collections/lists.ts";
import { compareText } from "../../../rules/text/order.ts";
import { maxBuildsInPod, type NodePass } from "../../../schemas/messages/node-api.ts";
import { noProcesses } from "../../../schemas/records/inventory.ts";
import { type Executables, isCurrent, type KnownBuild, type Verdict } from "./executables.ts";
import { fingerprintOf, type Listed, listProcesses, withExecutable } from "./processes.ts";
import type { Scope } from "./scope.ts";

export interface Pass extends NodePass {
  /** By id. */
  builds: Map<string, KnownBuild>;
}

interface ScanSettings {
  root: string | undefined;
  executables: Pick<Executables, "verdictOn">;
  /** A file system can be made never to answer. After this long on one pod, the pass goes on without it. */
  timeoutMs: number;
  clock: Pick<Clock, "after">;
  /** Nor does such a file system hold up the agent's stop. */
  signal: AbortSignal;
}

/** Finds what the pods in a scope run. */
export class Scanner {
  readonly #settings: ScanSettings;
  /** Each holds a thread, so none is given another. */
  readonly #stalled = new Set<string>();
  /** By the process's fingerprint: those of this pass, and of the one before. */
  #seen = new Map<string | undefined, Verdict>();
  #earlier = new Map<string | undefined, Verdict>();
  #giveUp: (() => void) | undefined;

  constructor(settings: ScanSettings) {
    this.#settings = settings;
    settings.signal.addEventListener("abort", () => this.#giveUp?.());
  }

  /** The scope is asked again before each file, since it can narrow at any moment. */
  async scan(scope: Pick<Scope, "has">): Promise<Pass> {
    const pass: Pass = { counters: noProcesses(), containers: [], builds: new Map() };
    const byPod = new Map<string, Listed[]>();
    for (const process of listProcesses(this.#settings.root)) {
      const { kind, pod } = process.place;
      if (kind === "pod-container" && pod && scope.has(pod)) append(byPod, pod, process);
      else pass.counters.filtered_scope++;
    }
    [this.#earlier, this.#seen] = [this.#seen, new Map()];
    for (const [pod, processes] of byPod) {
      const verdicts = await this.#inTime(pod, (isLate) => this.#examine(processes, () => scope.has(pod) && !isLate()));
      if (verdicts) tally(pass, pod, verdicts);
      else pass.counters.unreadable += processes.length;
    }
    return pass;
  }

  /** One pod that runs very many programs must not crowd out the others, nor fill the agent's memory. */
  async #examine(processes: Listed[], mayGoOn: () => boolean): Promise<[string, Verdict][]> {
    const verdicts: [string, Verdict][] = [];
    const builds = new Set<string>();
    for (const process of processes) {
      if (!mayGoOn()) break;
      const verdict = builds.size <= maxBuildsInPod && (await this.#verdictOn(process, mayGoOn));
      if (typeof verdict === "object") builds.add(verdict.id);
      if (verdict !== undefined)
        verdicts.push([process.place.container ?? "", (builds.size <= maxBuildsInPod && verdict) || "unreadable"]);
    }
    return verdicts;
  }

  /** Even to stat a file takes a thread, in case it never answers, and that would be most of an idle agent's work. */
  async #verdictOn(process: Listed, mayGoOn: () => boolean): Promise<Verdict | undefined> {
    const fingerprint = fingerprintOf(process);
    const earlier = this.#earlier.get(fingerprint);
    const verdict = isCurrent(earlier)
      ? earlier
      : await withExecutable(process, (path) => this.#settings.executables.verdictOn(path, mayGoOn));
    if (fingerprint && verdict && verdict !== "unreadable") this.#seen.set(fingerprint, verdict);
    return verdict;
  }

  async #inTime<T>(pod: string, work: (isLate: () => boolean) => Promise<T>): Promise<T | undefined> {
    if (this.#stalled.has(pod)) return undefined;
    this.#stalled.add(pod);
    let isLate = false;
    const late = new Promise<undefined>((resolve) => (this.#giveUp = () => resolve(undefined)));
    const cancel = this.#settings.clock.after(this.#settings.timeoutMs, () => this.#giveUp?.());
    const working = work(() => isLate)
      .catch(() => undefined)
      .finally(() => this.#stalled.delete(pod));
    const result = await Promise.race([working, late]);
    cancel();
    isLate = true;
    return result;
  }
}

function tally({ counters, containers, builds }: Pass, pod: string, verdicts: [string, Verdict][]): void {
  const byContainer = new Map<string, Set<string>>();
  for (const [container, verdict] of verdicts) {
    if (typeof verdict === "string") counters[verdict === "nothing to tell" ? "scanned" : verdict]++;
    else {
      counters.scanned++;
      builds.set(verdict.id, verdict);
      byContainer.set(container, (byContainer.get(container) ?? new Set<string>()).add(verdict.id));
    }
  }
  for (const [container, ids] of [...byContainer].sort(([a], [b]) => compareText(a, b)))
    containers.push({ pod, container, builds: [...ids].sort() });
}
