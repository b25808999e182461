import { type FileLimits, formatBytes, manifestLimits } from "../../schemas/limits.ts";
import type { FieldError, FieldPath, Problem } from "../../schemas/problem.ts";
import { ambiguityGuard } from "./ambiguous-nodes.ts";
import { chunksOf, type YamlChunk } from "./chunks.ts";
import { decodeVerbatim } from "./decode.ts";
import { type ExactValues, expander } from "./expand.ts";
import { IrregularMappings } from "./mappings.ts";
import { nodeListener, type ParserListener } from "./nodes.ts";
import { parseIfOrdinary } from "./ordinary.ts";
import { YamlPositions } from "./positions.ts";
import { formatField, UnreadableFile } from "./problems.ts";
import { isRecord, textAt, valueAt } from "./values.ts";
import { limitGuard, parseYaml } from "./yaml.ts";

/** One object in a file: a YAML document, or an item of a List. */
export interface Document {
  value: Record<string, unknown>;
  /** Gives a field error its line. */
  locate(fieldError: FieldError): Problem;
  /** kubectl keeps the last of two equal keys. That is fine in a manifest, but in an allowlist it can lose a limit. */
  repeatedKeys(): FieldError[];
  /** A large integer with all its digits. Nothing for any other value, such as a float of the same size. */
  largeIntegerAt(path: FieldPath): bigint | undefined;
}

type ReadResult = { documents: Document[]; problem?: undefined } | { problem: Problem };

/** Reads a YAML or JSON file by kubectl's rules. Empty documents are dropped and Lists are opened. */
export function readDocuments(bytes: Uint8Array, limits: FileLimits): ReadResult {
  return read(bytes, limits, false);
}

/** The same for a file that kubectl will read too. It is refused if kubectl could find other objects in it. */
export function readManifest(bytes: Uint8Array): ReadResult {
  return read(bytes, manifestLimits, true);
}

function read(bytes: Uint8Array, limits: FileLimits, isForKubectl: boolean): ReadResult {
  const remedy = "Split it into smaller files.";
  if (bytes.length > limits.bytes)
    return { problem: { message: `the file is larger than the limit of ${formatBytes(limits.bytes)}`, remedy } };
  try {
    const documents = parseAll(decodeVerbatim(bytes), limits, isForKubectl);
    if (documents.length <= limits.documents) return { documents };
    const message = `the file holds ${documents.length} documents, more than the limit of ${limits.documents}`;
    return { problem: { message, remedy } };
  } catch (error) {
    if (error instanceof UnreadableFile) return { problem: error.problem };
    throw error;
  }
}

/** A value that comes from no file, and so has no lines. */
export function unplaced(value: unknown): Document {
  return {
    value: isRecord(value) ? value : {},
    locate: problemOf,
    repeatedKeys: () => [],
    largeIntegerAt: () => undefined,
  };
}

function problemOf({ path, message, remedy }: FieldError): Problem {
  return { field: formatField(path) || undefined, message, remedy };
}

function parseAll(text: string, limits: FileLimits, isForKubectl: boolean): Document[] {
  const guard = limitGuard(limits);
  const irregular = new IrregularMappings();
  const exact: ExactValues = new WeakMap();
  const expand = expander(text.length, limits, irregular, exact);
  return chunksOf(text, isForKubectl).flatMap((chunk) => {
    let made: YamlPositions | undefined;
    const positions = () => (made ??= new YamlPositions(chunk));
    const nodes = parseIfOrdinary(chunk) ?? parseNodeByNode(chunk, guard, irregular, isForKubectl);
    return nodes.flatMap((node, position) =>
      objectsIn(
        expand(node, () => positions().lineOf([position])),
        [position],
        { positions, exact },
      ),
    );
  });
}

function parseNodeByNode(
  chunk: YamlChunk,
  guard: ParserListener,
  irregular: IrregularMappings,
  isForKubectl: boolean,
): unknown[] {
  const refuseAmbiguity = ambiguityGuard(chunk.text, isForKubectl);
  const inspect = nodeListener(chunk, (node) => {
    refuseAmbiguity(node);
    irregular.record(node, chunk.text);
  });
  return parseYaml(chunk, (event, state) => {
    guard(event, state);
    inspect(event, state);
  });
}

/** What a chunk's values do not say about how they were written. */
interface Source {
  positions(): YamlPositions;
  exact: ExactValues;
}

function objectsIn(value: unknown, at: FieldPath, source: Source): Document[] {
  if (value === undefined) return [];
  if (Array.isArray(value)) return value.flatMap((item, position) => objectsIn(item, [...at, position], source));
  if (!isRecord(value)) {
    throw new UnreadableFile({
      line: source.positions().lineOf(at),
      message: "a document is plain text, not an object",
      remedy: "Remove the text, or start each of its lines with #.",
    });
  }
  if (!isList(value)) return [documentOf(value, at, source)];
  return objectsIn(itemsOf(value), [...at, "items"], source);
}

/** kubectl opens any object that has `items`, whatever its kind. A custom kind may be named List, and has a `spec`. */
function isList({ kind, items, spec }: Record<string, unknown>): boolean {
  return Array.isArray(items) || (kind === "List" && spec === undefined);
}

/** The API server leaves the kind off the items of a PodList and its like. To kubectl, whatever is not text is no kind. */
function itemsOf({ apiVersion, kind, items }: Record<string, unknown>): unknown {
  if (kind === "List" || !Array.isArray(items)) return items;
  const itemKind = String(kind).replace(/List$/, "");
  return items.map((item) =>
    isRecord(item)
      ? { ...item, apiVersion: textAt(item, ["apiVersion"]) || apiVersion, kind: textAt(item, ["kind"]) || itemKind }
      : item,
  );
}

function documentOf(value: Record<string, unknown>, at: FieldPath, { positions, exact }: Source): Document {
  return {
    value,
    locate: (error) => ({ line: positions().lineOf([...at, ...error.path]), ...problemOf(error) }),
    repeatedKeys: () =>
      positions()
        .repeatedKeys(at)
        .map((path) => ({ path, message: "written twice", remedy: "Merge the two: only the last would count." })),
    largeIntegerAt(path) {
      const holder = valueAt(value, path.slice(0, -1));
      const parsed = holder instanceof Object ? valueAt(exact.get(holder), path.slice(-1)) : undefined;
      return typeof parsed === "bigint" ? parsed : undefined;
    },
  };
}
