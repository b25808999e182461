import { dirname, resolve } from "node:path";
import type * as z from "zod";
import { readDocuments } from "../../rules/documents/read.ts";
import { validate } from "../../rules/documents/validate.ts";
import { unsetFields } from "../../rules/documents/values.ts";
import { resolvePath } from "../../rules/sync/paths.ts";
import { type ClusterAgentConfig, clusterAgentConfig } from "../../schemas/agent-config.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { locationOf, type PipelineConfig, pipelineConfig } from "../../schemas/pipeline-config.ts";
import type { Flaw } from "../../schemas/problem.ts";
import type { NatsSettings } from "../../schemas/settings.ts";
import { readUpTo } from "./files.ts";
import { invalidFile } from "./problems.ts";

export async function readPipelineConfig(path: string): Promise<PipelineConfig> {
  const config = await readConfig(path, pipelineConfig, pathFlaws);
  const { root, list, signing } = config.keys;
  return {
    ...config,
    nats: natsBeside(path, config.nats),
    keys: { root: beside(path, root), list: beside(path, list), signing: beside(path, signing) },
    sources: config.sources.map((source) => ({ ...source, folder: source.folder && beside(path, source.folder) })),
  };
}

export async function readAgentConfig(path: string): Promise<ClusterAgentConfig> {
  const config = await readConfig(path, clusterAgentConfig);
  const { rootKey, kubernetes, admission, sync } = config;
  return {
    ...config,
    rootKey: beside(path, rootKey),
    kubernetes: { ...kubernetes, kubeconfig: kubernetes.kubeconfig && beside(path, kubernetes.kubeconfig) },
    admission: admission && {
      ...admission,
      certificate: beside(path, admission.certificate),
      key: beside(path, admission.key),
    },
    sync: sync && { ...sync, nats: natsBeside(path, sync.nats) },
  };
}

async function readConfig<T>(path: string, schema: z.ZodType<T>, check = (_: T): Flaw[] => []): Promise<T> {
  const reading = readDocuments(await readUpTo(path, uploadLimits.bytes), uploadLimits);
  if (reading.problem) throw invalidFile(path, [reading.problem]);
  const [document, ...others] = reading.documents;
  if (!document || others.length > 0) {
    throw invalidFile(path, [{ message: `holds ${reading.documents.length} documents`, remedy: "Write exactly one." }]);
  }
  const read = validate(schema, document.value);
  const flaws = [...document.repeatedKeys(), ...emptyFields(document.value), ...(read.flaws ?? check(read.value))];
  if (read.flaws || flaws.length > 0) throw invalidFile(path, flaws.map(document.locate));
  return read.value;
}

/** `approvedPaths:` with its items commented out would otherwise read as "not set", which approves more. */
function emptyFields(value: unknown): Flaw[] {
  const remedy = "Give one ([] for an empty list), or remove it.";
  return unsetFields(value).map((path) => ({ path, message: "has no value", remedy }));
}

function pathFlaws(config: PipelineConfig): Flaw[] {
  const sources = config.sources.map(locationOf);
  const levels = [{ level: config, at: [] }, ...config.clusters.map((level, at) => ({ level, at: ["clusters", at] }))];
  return levels.flatMap(({ level, at }) =>
    (["approvedPaths", "alwaysInstall"] as const).flatMap((field) =>
      (level[field] ?? []).flatMap((text, position) => {
        const { fault } = resolvePath(text, sources);
        return fault ? { path: [...at, field, position], ...fault } : [];
      }),
    ),
  );
}

function beside(config: string, file: string): string {
  return resolve(dirname(config), file);
}

function natsBeside<T extends NatsSettings>(config: string, nats: T): T {
  return {
    ...nats,
    credentials: nats.credentials && beside(config, nats.credentials),
    ca: nats.ca && beside(config, nats.ca),
  };
}
