import "../process/short-run.ts";
import pMap from "p-map";
import { earlierVersionOf, publishStep, type StepClients } from "../../functions/rollouts/change.ts";
import { readRecord } from "../../functions/runtime/records.ts";
import { versionsIn } from "../../rules/catalog/candidates.ts";
import { fileId } from "../../rules/catalog/paths.ts";
import { halted, promoted, restored, undone } from "../../rules/catalog/steps.ts";
import { clusterViews } from "../../rules/status/cluster-view.ts";
import { promotionOf, RolloutProgress } from "../../rules/status/waves.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { records } from "../../schemas/nats/records.ts";
import { type Author, type Entry, isTombstone } from "../../schemas/records/catalog.ts";
import { shownPath } from "../files/read.ts";
import { type FleetOptions, readFleetConfig, withFleet } from "../fleet/connect.ts";
import { filesNamed, selectorsFor } from "../fleet/paths.ts";
import type { FleetReader } from "../fleet/reader.ts";
import { describeHolds, describeRollout, describeWaves, shortHash } from "../fleet/rollout-text.ts";
import { type AuthorOptions, authorOf, withSigning } from "../fleet/signing.ts";
import { endings, type WaitOptions, waitForArrival } from "../fleet/wait.ts";
import { type OutputFormat, print, printJson } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";

interface StepOptions extends FleetOptions, AuthorOptions {
  output: OutputFormat;
}

type Decide = (entry: Entry, author: Author) => Promise<Entry | string> | Entry | string;

export async function rolloutStatus(
  path: string,
  options: FleetOptions & WaitOptions & { watch: boolean; output: OutputFormat },
): Promise<ExitStatus> {
  const config = await readFleetConfig(options);
  const timeout = options.watch ? options.timeout || Number.POSITIVE_INFINITY : 0;
  const awaited = (entries: Entry[]) => ({ entries: existing(path, entries, config) });
  const { outcome, reasons, files, holds } = await withFleet(config, (fleet) =>
    waitForArrival(fleet, awaited, { ...options, timeout, allowHolds: true }),
  );
  if (options.output === "json") printJson({ outcome, reasons, files, holds });
  else {
    for (const { rollout, ...file } of files) {
      const [summary, ...details] = rollout ? [...describeRollout(rollout), ...describeWaves(rollout)] : [];
      if (summary) print(`${printable(fileId(file), 1100)}: ${summary}`, ...details.map((line) => `  ${line}`));
    }
    if (holds.length > 0) print(describeHolds(holds, 20).join("\n"));
    print(`${shownPath(path)} ${outcome === "waiting" ? "is not everywhere yet:" : endings[outcome]}`);
    if (["waiting", "refused", "failed"].includes(outcome))
      print(...truncateList(reasons, 20).map((reason) => `  ${printable(reason, 1000)}`));
  }
  return outcome === "done" ? exitStatus.success : exitStatus.refused;
}

export function promote(path: string, options: StepOptions & { full?: boolean; force?: boolean }): Promise<ExitStatus> {
  return takeStep(path, options, async ({ config }, fleet) => {
    const clusters = clusterViews(await fleet.read());
    return (entry, author) => {
      const promotion = promotionOf(new RolloutProgress(entry, config, clusters), options);
      return typeof promotion === "string" ? promotion : promoted(entry, promotion, author);
    };
  });
}

export function halt(path: string, options: StepOptions): Promise<ExitStatus> {
  return takeStep(path, options, async () => halted);
}

export function undo(path: string, options: StepOptions & { force?: boolean }): Promise<ExitStatus> {
  return takeStep(path, options, async (clients) => async (entry, author) => {
    // Most of a folder was uploaded long ago, and is no part of this mistake.
    if (path.endsWith("*") && !entry.candidates)
      return "no version of it is rolling out. To undo a finished rollout, name the file";
    const firstWave = clients.config.sources.find(({ name }) => name === entry.source)?.waves[0]?.groups;
    return undone(entry, { earlier: await earlierVersionOf(entry, clients), firstWave, force: options.force }, author);
  });
}

export function restore(path: string, options: StepOptions): Promise<ExitStatus> {
  const isReplay = ({ refusal }: Entry) => refusal?.replayed !== undefined;
  return takeStep(path, options, async () => restored, isReplay);
}

/** In a folder, only the files that it concerns are given the step. */
async function takeStep(
  path: string,
  options: StepOptions,
  prepare: (clients: StepClients, fleet: FleetReader) => Promise<Decide>,
  concerns = ({ candidates }: Entry) => candidates !== undefined,
): Promise<ExitStatus> {
  const [author, config] = [authorOf(options), await readFleetConfig(options)];
  const results = await withSigning(config, "Changing a rollout", async (clients, fleet) => {
    const [entries, decide] = await Promise.all([entriesAt(path, clients, fleet), prepare(clients, fleet)]);
    const concerned = entries.filter(concerns);
    const step = async (file: Entry) => {
      const result = await publishStep(file, (entry) => decide(entry, { ...author, at: clients.now() }), clients);
      return typeof result === "string" ? resultOf(file, result) : resultOf(result);
    };
    return pMap(concerned.length > 0 ? concerned : entries.slice(0, 1), step, { concurrency: 16 });
  });
  if (options.output === "json") printJson(results);
  else print(...results.map(describeResult));
  return results.every(({ refused }) => refused === null) ? exitStatus.success : exitStatus.refused;
}

/** One file is read by its key, so that a halt is as quick in a catalog of any size. */
async function entriesAt(path: string, clients: StepClients, fleet: FleetReader): Promise<Entry[]> {
  const read = async () =>
    path.endsWith("*")
      ? (await fleet.read()).entries
      : Promise.all(selectorsFor(path, clients.config).map((file) => readRecord(records.entry, file, clients)));
  return existing(
    path,
    (await read()).flatMap(({ value }) => value ?? []),
    clients.config,
  );
}

function existing(path: string, entries: Entry[], config: PipelineConfig): Entry[] {
  const found = filesNamed(
    path,
    entries.filter((entry) => !isTombstone(entry)),
    config,
  );
  if (found.length > 0) return found;
  throw new HallpassError(
    "usage",
    `The catalog has no file at ${shownPath(path)}. See hallpass status for those that it has.`,
  );
}

function resultOf(entry: Entry, refused: string | null = null) {
  const { source, path, generation, candidates, refusal, step } = entry;
  const [action, wave] = [refused === null ? step?.action : undefined, candidates?.at(-1)?.wave];
  const sha256 = (action === "restored" ? refusal : versionsIn(entry).at(-1))?.upload.sha256 ?? null;
  return {
    source,
    path,
    generation,
    sha256,
    wave: wave === undefined ? null : wave + 1,
    action: action ?? null,
    refused,
  };
}

function describeResult({ sha256, wave, action, refused, ...file }: ReturnType<typeof resultOf>): string {
  const [id, version] = [printable(fileId(file), 1100), shortHash(sha256)];
  if (refused !== null) return `${id}: nothing was done, since ${printable(refused, 3000)}.`;
  if (action === "restored") return `${id}: the signatures on ${version} count again, and it will be verified afresh.`;
  const where = wave === null ? "every wave" : `wave ${wave}`;
  if (action !== "undone") return `${id}: ${version} is ${action === "halted" ? "halted in" : "promoted to"} ${where}.`;
  return sha256 === null
    ? `${id}: undone. It had no earlier version, so it is removed.`
    : `${id}: undone, so ${where} goes back to ${version}.`;
}
