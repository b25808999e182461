import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { replaceFile } from "../../clients/files/write-file.ts";
import { layout } from "../../infra/operator/layout.ts";
import { accountsFor } from "../../infra/operator/nats-files.ts";
import { settingsFor } from "../../rules/catalog/cluster-settings.ts";
import { unlessRefused } from "../../rules/catalog/envelope.ts";
import { selectorsOf } from "../../rules/catalog/paths.ts";
import { editField } from "../../rules/documents/edit-field.ts";
import { isRecord } from "../../rules/documents/values.ts";
import { writeDocuments } from "../../rules/documents/write.ts";
import { Approval } from "../../rules/sync/approval.ts";
import { printable } from "../../rules/text/printable.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { locked } from "../files/lock.ts";
import { readUpTo, shownPath } from "../files/read.ts";
import { warn } from "../output/print.ts";
import { configDocument } from "./parse.ts";
import { parsePipelineConfig } from "./read.ts";

/** The clusters of a configuration, as they are written in it. */
export type WrittenClusters = Record<string, unknown>[];

export interface Edit {
  /** Absent if the file is faulty, which the edit then mends. */
  before: PipelineConfig | undefined;
  after: PipelineConfig;
}

/**
 * Changes a configuration's list of clusters, and the NATS accounts that follow from it. Nothing is written unless the
 * result is valid. `prepare` then writes any files that it depends on. Returns the accounts' file, if that has changed.
 */
export function editClusters(
  path: string,
  change: (clusters: WrittenClusters) => WrittenClusters,
  prepare: (edit: Edit) => void = () => undefined,
): Promise<string | undefined> {
  return locked(path, async () => {
    const { original, text, keepsLayout, before, after: config } = await draftEdit(path, change);
    const accountsFile = join(dirname(path), layout.accounts);
    const accounts = existsSync(accountsFile) ? accountsFor(dirname(path), config) : undefined;
    if (!accounts) warn(`there is no ${shownPath(accountsFile)}, so NATS's accounts are yours to keep up to date`);
    prepare({ before, after: config });
    warnOfUnapproved(config);
    if (!keepsLayout)
      warn(
        `the layout could not be kept. The old file is ${shownPath(replaceFile(`${path}.${Date.now()}.bak`, original))}`,
      );
    replaceFile(path, text, statSync(path).mode);
    return accounts && accounts !== readFileSync(accountsFile, "utf8")
      ? replaceFile(accountsFile, accounts)
      : undefined;
  });
}

/** What `editClusters` would make of the file. It writes nothing, and takes no lock. */
export async function draftEdit(
  path: string,
  change: (clusters: WrittenClusters) => WrittenClusters,
): Promise<Edit & { original: Buffer; text: string; keepsLayout: boolean }> {
  const original = await readUpTo(path, uploadLimits.bytes);
  const { value } = configDocument(path, original);
  const written = value.clusters ?? [];
  if (!Array.isArray(written) || !written.every(isRecord)) parsePipelineConfig(path, original);
  const changed = { ...value, clusters: change([written].flat().filter(isRecord)) };
  const edited = editField(original, "clusters", changed.clusters);
  const text = edited ?? writeDocuments([changed]);
  const before = unlessRefused(() => parsePipelineConfig(path, original));
  return { original, text, keepsLayout: Boolean(edited), before, after: parseEdited(path, text) };
}

function parseEdited(path: string, text: string): PipelineConfig {
  try {
    return parsePipelineConfig(path, Buffer.from(text));
  } catch (cause) {
    // Its lines are those of a file that was never written.
    const problems = messageOf(cause).replace(/^(.*?):\d+: (?=clusters)/gm, "$1: ");
    throw new HallpassError("invalid", `Nothing was changed, since the result would be faulty:\n${problems}`, {
      cause,
    });
  }
}

function warnOfUnapproved(config: PipelineConfig): void {
  for (const cluster of config.clusters) {
    const settings = settingsFor(cluster, config);
    const approval = new Approval(settings);
    const left = settings.alwaysInstall.filter(
      (path) => !selectorsOf([path], settings.sources).every((it) => approval.allowsAll(it)),
    );
    if (left.length > 0)
      warn(
        `${cluster.name} is to always install ${printable(left.join(", "))}, and will not: its approved paths leave that out`,
      );
  }
}
