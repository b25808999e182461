import { dirname, resolve } from "node:path";
import type * as z from "zod";
import { redactionFlaws } from "../../rules/admission/redaction.ts";
import { type Document, readDocuments } from "../../rules/documents/read.ts";
import { validate } from "../../rules/documents/validate.ts";
import { unsetFields } from "../../rules/documents/values.ts";
import { pathFlaws } from "../../rules/sync/config-paths.ts";
import { type ClusterAgentConfig, clusterAgentConfig } from "../../schemas/agent-config.ts";
import { mapFiles } from "../../schemas/config-files.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { type PipelineConfig, pipelineConfig } from "../../schemas/pipeline-config.ts";
import type { Flaw } from "../../schemas/problem.ts";
import { readUpTo } from "./files.ts";
import { invalidFile } from "./problems.ts";

export async function readPipelineConfig(path: string): Promise<PipelineConfig> {
  return parsePipelineConfig(path, await readUpTo(path, uploadLimits.bytes));
}

export function parsePipelineConfig(path: string, bytes: Uint8Array): PipelineConfig {
  const config = parseConfig(path, bytes, pipelineConfig, pathFlaws);
  const { beside, optional } = locator(path);
  const placed = mapFiles(config, beside);
  return {
    ...placed,
    nats: { ...placed.nats, observer: optional(config.nats.observer) },
    sources: placed.sources.map((source) => ({ ...source, folder: optional(source.folder) })),
    archive: { ...placed.archive, folder: optional(placed.archive.folder) },
  };
}

export async function readAgentConfig(path: string): Promise<ClusterAgentConfig> {
  const config = parseConfig(path, await readUpTo(path, uploadLimits.bytes), clusterAgentConfig, ({ enforcement }) =>
    redactionFlaws(enforcement.redact, ["enforcement", "redact"]),
  );
  const { beside, optional } = locator(path);
  const { nats, kubernetes, admission } = config;
  return {
    ...config,
    rootKey: beside(config.rootKey),
    reportKey: optional(config.reportKey),
    nats: nats && { ...nats, credentials: optional(nats.credentials), ca: optional(nats.ca) },
    kubernetes: { ...kubernetes, kubeconfig: optional(kubernetes.kubeconfig) },
    admission: admission && {
      ...admission,
      certificate: optional(admission.certificate),
      key: optional(admission.key),
      ca: optional(admission.ca),
    },
  };
}

/** The one document of a configuration file. */
export function configDocument(path: string, bytes: Uint8Array): Document {
  const reading = readDocuments(bytes, uploadLimits);
  if (reading.problem) throw invalidFile(path, [reading.problem]);
  const [document, ...others] = reading.documents;
  if (document && others.length === 0) return document;
  throw invalidFile(path, [{ message: `holds ${reading.documents.length} documents`, remedy: "Write exactly one." }]);
}

function parseConfig<T>(path: string, bytes: Uint8Array, schema: z.ZodType<T>, check = (_: T): Flaw[] => []): T {
  const document = configDocument(path, bytes);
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

function locator(config: string) {
  const beside = (file: string) => resolve(dirname(config), file);
  return { beside, optional: (file: string | undefined) => file && beside(file) };
}
