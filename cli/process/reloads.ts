import { readFile } from "node:fs/promises";
import { type RunnerPorts, runController } from "../../clients/control/controller.ts";
import { within } from "../../clients/control/signals.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { messageOf } from "../../schemas/errors.ts";

interface Reloadable<Settings> extends RunnerPorts {
  load(): Promise<Settings>;
  filesOf(settings: Settings): string[];
  /** Returns once its signal has aborted. `fault` tells what is wrong with the files as they are now. */
  run(settings: Settings, signal: AbortSignal, fault: () => string | undefined): Promise<void>;
}

interface Loaded<Settings> {
  settings: Settings;
  /** Of the files that they were read from. */
  fingerprint: string;
  fault?: string;
}

/** Runs until the signal aborts, and starts afresh when its files change. A faulty change is logged, and not taken up. */
export async function withReloads<Settings>(job: Reloadable<Settings>): Promise<void> {
  let current: Loaded<Settings> | undefined = await loadWhole(job);
  while (current) {
    const running: Loaded<Settings> = current;
    const term = within(job.signal);
    const next = nextChange(running, job, term);
    try {
      await job.run(running.settings, term.signal, () => running.fault);
    } catch (error) {
      if (!term.signal.aborted) throw error;
    } finally {
      term.abort();
    }
    current = job.signal.aborted ? undefined : await next;
  }
}

/** Ends the term once it has other settings. Nothing, if the term ends first. */
async function nextChange<Settings>(current: Loaded<Settings>, job: Reloadable<Settings>, term: AbortController) {
  let last = current.fingerprint;
  let next: Loaded<Settings> | undefined;
  async function reconcile(): Promise<void> {
    const before = last;
    last = await fingerprintOf(job.filesOf(current.settings));
    if (last === current.fingerprint) current.fault = undefined;
    // Half a configuration can be valid, and approve more than the whole. So a change must first come to rest.
    if (last === current.fingerprint || last !== before) return;
    try {
      const loaded = await loadWhole(job);
      if (last !== (await fingerprintOf(job.filesOf(current.settings)))) return;
      job.log.info("the configuration has changed, and is being applied");
      next = loaded;
      term.abort();
    } catch (error) {
      if (messageOf(error) === current.fault) return;
      current.fault = messageOf(error);
      job.log.error({ error: current.fault }, "the new configuration is faulty, so the old one stays in force");
    }
  }
  const controller = { name: "reload", resyncMs: 1000, warning: "cannot read the configuration", reconcile };
  await runController(controller, { ...job, signal: term.signal });
  return next;
}

/** The fingerprint is taken before the reading that counts, so that a change in between is seen later. */
async function loadWhole<Settings>({ load, filesOf }: Reloadable<Settings>): Promise<Loaded<Settings>> {
  const fingerprint = await fingerprintOf(filesOf(await load()));
  return { settings: await load(), fingerprint };
}

async function fingerprintOf(files: string[]): Promise<string> {
  return (await Promise.all(files.map((file) => readFile(file).then(sha256, messageOf)))).join();
}
