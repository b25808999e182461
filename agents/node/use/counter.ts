import type { Clock } from "../../../clients/control/clock.ts";
import { printable } from "../../../rules/text/printable.ts";
import { Redactor } from "../../../rules/text/redaction.ts";
import { combineTotals, fingerprintOfTotals, noTotals } from "../../../rules/use/history.ts";
import { creditMounts } from "../../../rules/use/mounts.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { mechanisms } from "../../../schemas/records/tracing-status.ts";
import type { Lacks, NodeRun, UseAssignment } from "../../../schemas/records/use.ts";
import { maxForeignPrograms, maxRunsOnNode, shortIdLength } from "../../../schemas/records/use.ts";
import { Kernel, type KernelSettings } from "../tracing/kernel/kernel.ts";
import { bareUid, long } from "../tracing/kernel/layout.ts";
import type { Detach } from "../tracing/kernel/programs.ts";
import { type Count, forgetCounts, readCounts } from "./counts.ts";

type AssignedPod = UseAssignment["pods"][number];

/** The programs in bpf/use.h that each measure takes. */
const hooks = {
  capabilities: ["use_capability"],
  mounts: [
    "use_lookup",
    "use_lookup_end",
    "use_link",
    "use_write",
    "use_file_write",
    "use_open",
    "use_mount",
    "use_move_mount",
    "use_script",
  ],
  programs: ["use_start", "use_program"],
} as const;

/** A pod's status names a container within this time, unless it is the sandbox or has been replaced already. */
const namingMs = 60_000;

/** Counts, in the kernel, for the pods that it is told to. It knows nothing of the gateway. */
export class UseCounter {
  readonly lacks: Lacks = {};
  readonly #kernel: Kernel;
  readonly #redactor: Redactor;
  readonly #clock: CounterSettings["clock"];
  readonly #detachers: Detach[] = [];
  /** By UID, as the kernel gives it. */
  #pods = new Map<string, AssignedPod>();
  /** By container id. A pod's status forgets a container that has been restarted. */
  readonly #positions = new Map<string, number>();

  private constructor(kernel: Kernel, { avoid, redact, clock }: CounterSettings) {
    this.#kernel = kernel;
    this.#clock = clock;
    this.#redactor = new Redactor(redact);
    for (const measure of ["capabilities", "mounts", "programs"] as const) {
      try {
        if (measure !== "programs" && avoid.includes("fentry"))
          throw new Error("the node's configuration avoids fentry");
        this.#detachers.push(kernel.programs.attach({ program: hooks[measure] }));
      } catch (error) {
        this.lacks[measure] = printable(messageOf(error), 400).slice(0, 600);
      }
    }
  }

  static async open(settings: CounterSettings): Promise<UseCounter> {
    // It has no policy, and so no need to find out which of their hooks work.
    return new UseCounter(await Kernel.open({ ...settings, avoid: mechanisms, spare: [] }), settings);
  }

  /** All that was counted of any other pod is forgotten. */
  watch(pods: readonly AssignedPod[]): void {
    const [{ programs }, assigned] = [this.#kernel, new Map(pods.map((it) => [bareUid(it.uid), it]))];
    for (const uid of this.#pods.keys()) if (!assigned.has(uid)) programs.remove("watched", Buffer.from(uid, "hex"));
    this.#pods = assigned;
    this.#tellTime();
    for (const { containers } of pods)
      for (const [position, id] of containers.entries()) if (id) this.#positions.set(id, position);
    this.#forget(({ pod }) => !assigned.has(pod));
  }

  /** `onSent` forgets the containers that will have nothing more to say. */
  read(): { runs: NodeRun[]; onSent(): void } {
    this.#tellTime();
    const all = readCounts(this.#kernel.programs).flatMap((count) => {
      const run = this.#runOf(count);
      return run ? { run, container: count.container } : [];
    });
    const sent = all.sort((a, b) => Number(a.run.isOver) - Number(b.run.isOver)).slice(0, maxRunsOnNode);
    const over = new Set(
      sent.flatMap(({ run, container }) =>
        run.isOver && run.position !== undefined && !this.#isListed(container) ? container : [],
      ),
    );
    return { runs: sent.map(({ run }) => run), onSent: () => this.#forget(({ container }) => over.has(container)) };
  }

  close(): void {
    for (const detach of this.#detachers) detach();
    this.#kernel.close();
  }

  #runOf({ pod, container, since: uptime, isFromStart, mounts, programs, ...count }: Count): NodeRun | undefined {
    const [assigned, position, since] = [
      this.#pods.get(pod),
      this.#positions.get(container),
      Math.round(this.#kernel.bootedAt / 1000 + uptime),
    ];
    if (!assigned) return undefined;
    const totals = combineTotals(
      { ...count, mounts: {} },
      { ...noTotals(), ...creditMounts(mounts, assigned) },
      (a, b) => a + b,
    );
    const isIdle = programs.length === 0 && fingerprintOfTotals(totals) === fingerprintOfTotals(noTotals());
    if (position === undefined && (isIdle || this.#clock.now() < since + namingMs)) return undefined;
    return {
      pod: assigned.uid,
      id: container.slice(0, shortIdLength),
      position,
      since,
      isFromStart,
      isOver: assigned.hasEnded || !assigned.containers.includes(container),
      totals,
      programs: programs
        .slice(0, maxForeignPrograms)
        .map(({ path, origin }) => ({ path: this.#redactor.name(path).slice(0, 300), origin })),
    };
  }

  #isListed(container: string): boolean {
    return [...this.#pods.values()].some(({ containers }) => containers.includes(container));
  }

  /** The kernel holds files' times against its own clock, and the wall clock may have been set since. */
  #tellTime(): void {
    const bootedAt = long(BigInt(this.#kernel.bootedAt) * 1000n);
    for (const uid of this.#pods.keys()) this.#kernel.programs.write("watched", Buffer.from(uid, "hex"), bootedAt);
  }

  #forget(isGone: Parameters<typeof forgetCounts>[1]): void {
    const kept = new Set<string>();
    forgetCounts(this.#kernel.programs, (place) => isGone(place) || !kept.add(place.container));
    for (const id of this.#positions.keys()) if (!kept.has(id) && !this.#isListed(id)) this.#positions.delete(id);
  }
}

export interface CounterSettings extends Pick<KernelSettings, "objectFile" | "root" | "avoid"> {
  redact: readonly string[];
  clock: Pick<Clock, "now">;
}
