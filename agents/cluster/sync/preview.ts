import type { Clock } from "../../../clients/control/clock.ts";
import type { Dependent } from "../../../rules/admission/running-pods.ts";
import { fileId } from "../../../rules/catalog/paths.ts";
import { collect } from "../../../rules/collections/lists.ts";
import { filesAfter, namesIn } from "../../../rules/preview/files-after.ts";
import { impactOf, noImpact } from "../../../rules/preview/impact.ts";
import { printable } from "../../../rules/text/printable.ts";
import type { Finding, Question } from "../../../schemas/records/preview.ts";
import { compileOnce } from "../state/compile-cache.ts";
import { installedFrom } from "../state/installed.ts";
import { dependentsIn } from "../state/workloads.ts";
import type { LeaderPorts } from "./ports.ts";

export type PreviewPorts = Pick<
  LeaderPorts,
  "clock" | "config" | "readStored" | "secrets" | "synchronizers" | "workloads"
>;

/** Admission may run in this process, and must not wait longer than this for its turn. */
const sliceMs = 5;

/** What a change would do to this cluster's workloads. It changes nothing. */
export async function preview(question: Question, ports: PreviewPorts): Promise<Finding> {
  const { clock, config, readStored, secrets, synchronizers, workloads } = ports;
  const dependents = dependentsIn(workloads, config.namespace);
  if (!dependents || !secrets.isWatching || !synchronizers.isWatching)
    return { problem: "its agent has no current view of the API server" };
  const stored = readStored();
  if (!stored.settings) return { problem: "it has no trusted settings yet" };

  const before = stored.settings.value;
  const after = question.settings ? { ...before, ...question.settings } : before;
  const specs = synchronizers.all.map(({ spec }) => spec);
  const files = filesAfter({ stored: stored.files, synchronizers: specs, before, after, proposed: question.files });
  const changed = collect([...files], ([id, file]) => (file === stored.files.get(id) ? undefined : file.entry));
  if (after === before && changed.length === 0) return { impact: noImpact };
  const leaving = collect([...stored.files], ([id, file]) => {
    const [{ source, path }, allowlists] = [file.notes, namesIn(file)];
    return files.has(id) || allowlists.length === 0 ? undefined : { source, path, allowlists };
  });
  const proposed = { ...stored, files, holds: new Map(), settings: { ...stored.settings, value: after } };
  // A workload that is held on a changed file is still that change's to put right. Other holds are no part of it.
  const ids = new Set(changed.map(({ value }) => fileId(value)));
  const holds = new Map([...stored.holds].filter(([, { entry }]) => ids.has(fileId(entry.value))));

  function* steps(dependents: Dependent[]): Generator<void, Finding> {
    for (const entry of changed) {
      const { error } = compileOnce(entry);
      if (error) return { problem: printable(`it could not install ${entry.value.path}: ${error}`, 1500) };
      yield;
    }
    const present = installedFrom({ ...stored, holds }).allowlists;
    yield;
    const indexes = { before: present, after: installedFrom(proposed).allowlists };
    const { enforcement } = config;
    return { impact: yield* impactOf({ dependents, ...indexes, leaving, enforcement, now: clock.now() }) };
  }
  return inSlices(steps(dependents), clock);
}

async function inSlices<T>(steps: Generator<void, T>, clock: Clock): Promise<T> {
  for (let since = clock.monotonic(); ; ) {
    const step = steps.next();
    if (step.done) return step.value;
    if (clock.monotonic() - since < sliceMs) continue;
    await clock.sleep(0);
    since = clock.monotonic();
  }
}
