import type { CdiSpec } from "../../schemas/documents/cdi.ts";
import {
  type DocumentKind,
  documentFamilies,
  documentKinds,
  type FamilyName,
  familyOf,
} from "../../schemas/documents/document-kinds.ts";
import { allowlistSynchronizer } from "../../schemas/documents/synchronizer.ts";
import { policyGroup } from "../../schemas/documents/tracing-policy.ts";
import { gkeGroup } from "../../schemas/kubernetes/markers.ts";
import { formatBytes, limits, uploadLimits } from "../../schemas/limits.ts";
import type { FieldError, Problem } from "../../schemas/problem.ts";
import type { Content, VerifiedImage } from "../../schemas/records/catalog.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { lintAllowlist } from "../allowlist/lint.ts";
import { misplacedPatterns } from "../allowlist/misplaced-patterns.ts";
import { PatternLinter } from "../allowlist/pattern-linter.ts";
import { Patterns } from "../allowlist/patterns.ts";
import { readAllowlist } from "../allowlist/read.ts";
import { parsePath } from "../catalog/paths.ts";
import { lintSpec } from "../cdi/lint.ts";
import { looksLikeSpec, normalizeSpec } from "../cdi/normalize.ts";
import { readSpec } from "../cdi/read.ts";
import { type Document, readDocuments } from "../documents/read.ts";
import { validate } from "../documents/validate.ts";
import { textAt, unsetFields } from "../documents/values.ts";
import { nearest } from "../text/nearest.ts";
import { printable } from "../text/printable.ts";
import type { Policy } from "../tracing/policy.ts";
import { readPolicy, titleOf } from "../tracing/read.ts";

/** What a document without errors comes to. */
interface Accepted {
  /** As the catalog holds it. */
  supplied: { kind: DocumentKind; name: string; body: unknown };
  allowlist?: Allowlist;
  policy?: Policy;
  spec?: CdiSpec;
}

export interface CheckedDocument extends Partial<Accepted> {
  kind: string | undefined;
  name: string | undefined;
  errors: Problem[];
  warnings: Problem[];
  locate(fieldError: FieldError): Problem;
}

export interface CheckedFile {
  /** What is wrong with the file as a whole. */
  errors: Problem[];
  documents: CheckedDocument[];
}

const ownKinds = [...documentKinds, "AllowlistSynchronizer"];

/** The checks that `verify` and the pipeline share. Without `now`, it does not look for warnings. */
export function checkFile(bytes: Uint8Array, now?: number): CheckedFile {
  const reading = readDocuments(bytes, uploadLimits);
  if (reading.problem) return { errors: [reading.problem], documents: [] };
  return checkDocuments(reading.documents.map(normalizeSpec), now);
}

/** What `isStored` has passed before, and does not lose its place over a field that admits nothing. */
export function checkDocuments(read: Document[], now?: number, isStored = false): CheckedFile {
  const file = { patterns: new Patterns(), linter: new PatternLinter(), names: new Set<string>(), now, isStored };
  const documents = read.map((document) => checkDocument(document, file));
  return { errors: sizeErrors(documents), documents };
}

export function isHallpassDocument({ kind, errors }: Pick<CheckedDocument, "kind" | "errors">): boolean {
  return errors.length > 0 || ownKinds.includes(kind ?? "");
}

export function holdsNoAllowlist({ documents }: CheckedFile): Problem {
  const kinds = documents.flatMap(({ kind }) => kind ?? []);
  const found = kinds.length > 0 ? `, only ${printable(kinds.join(", "))}` : "";
  return {
    message: `the file holds no WorkloadAllowlist${found}`,
    remedy: "To write one for a workload, run hallpass generate on its manifest.",
  };
}

interface FileContext {
  patterns: Patterns;
  linter: PatternLinter;
  names: Set<string>;
  now: number | undefined;
  isStored: boolean;
}

type Outcome = { errors: FieldError[] } | (Accepted & { warnings?: FieldError[] });

const checks: Record<FamilyName, (document: Document, file: FileContext) => Outcome> = {
  allowlist: checkAllowlist,
  policy: checkPolicy,
  cdi: checkSpec,
};

type Findings = Partial<Accepted> & { errors?: FieldError[]; warnings?: FieldError[] };

function checkDocument(document: Document, file: FileContext): CheckedDocument {
  const { value, locate } = document;
  const written = textAt(value, ["kind"]);
  // A CDI spec's own `kind` is a class of devices, and serves as its name.
  const [kind, name] = looksLikeSpec(value) ? ["CDISpec", written] : [written, textAt(value, ["metadata", "name"])];
  const { errors = [], warnings = [], ...read } = findingsFor(kind, document, file);
  return { kind, name, errors: errors.map(locate), warnings: warnings.map(locate), ...read, locate };
}

function findingsFor(kind: string | undefined, document: Document, file: FileContext): Findings {
  const family = familyOf(kind);
  if (family) return checks[family.name](document, file);
  if (kind === "AllowlistSynchronizer") return checkSynchronizer(document);

  const path = ["kind"];
  const apiVersion = textAt(document.value, ["apiVersion"]);
  const looksOurs = apiVersion?.startsWith(`${gkeGroup}/`) || "matchingCriteria" in document.value;
  if (kind === undefined) {
    const isPolicy = apiVersion === `${policyGroup}/v1alpha1`;
    const remedy = `Add kind: ${isPolicy ? "TracingPolicy" : "WorkloadAllowlist"}.`;
    return looksOurs || isPolicy
      ? { errors: [{ path, message: "missing", remedy }] }
      : { warnings: [{ path: [], message: "a document without a kind is skipped", remedy: "Look for a stray ---." }] };
  }
  const meant = nearest(kind, ownKinds, looksOurs ? 100 : 3);
  if (meant)
    return { errors: [{ path, message: `unknown kind ${printable(kind)}`, remedy: `Did you mean ${meant}?` }] };
  const remedy = "Only allowlists, tracing policies and CDI specs reach a cluster.";
  return { warnings: [{ path, message: `a ${printable(kind)} is skipped`, remedy }] };
}

function checkAllowlist(document: Document, { patterns, linter, names, now, isStored }: FileContext): Outcome {
  const read = readAllowlist(document.value, patterns);
  const errors = [...document.repeatedKeys(), ...(read.fieldErrors ?? (isStored ? [] : misplacedPatterns(read.value)))];
  if (read.fieldErrors || errors.length > 0) return { errors };

  const allowlist = read.value;
  const clash = claimName(`an allowlist named ${allowlist.name}`, names);
  if (clash) return { errors: [clash] };
  const supplied = suppliedAs(allowlist);
  if (now === undefined) return { supplied, allowlist };
  return {
    supplied,
    allowlist,
    warnings: [...lintAllowlist(allowlist, now, linter), ...emptyRestrictions(document.value)],
  };
}

function checkPolicy(document: Document, { names }: FileContext): Outcome {
  const read = readPolicy(document.value);
  const errors = [...document.repeatedKeys(), ...(read.fieldErrors ?? [])];
  if (read.fieldErrors || errors.length > 0) return { errors };

  const clash = claimName(`a policy named ${titleOf(read.policy)}`, names);
  return clash ? { errors: [clash] } : { ...read, supplied: suppliedAs(read.policy) };
}

function suppliedAs({ name, document }: Allowlist | Policy): Accepted["supplied"] {
  return { kind: document.kind, name, body: document };
}

function claimName(title: string, taken: Set<string>): FieldError | undefined {
  if (taken.has(title))
    return {
      path: ["metadata", "name"],
      message: `the file already has ${title}`,
      remedy: "Give each a name of its own.",
    };
  taken.add(title);
  return undefined;
}

function checkSpec(document: Document, { names }: FileContext): Outcome {
  const read = readSpec(document.value);
  const errors = [...document.repeatedKeys(), ...(read.fieldErrors ?? [])];
  if (read.fieldErrors || errors.length > 0) return { errors };
  const spec = read.value;
  for (const [at, { name }] of spec.devices.entries()) {
    const device = `${spec.kind}=${name}`;
    if (names.has(device))
      errors.push({
        path: ["devices", at, "name"],
        message: `the file already has the device ${device}`,
        remedy: "Rename one.",
      });
    names.add(device);
  }
  if (errors.length > 0) return { errors };
  return { supplied: { kind: "CDISpec", name: spec.kind, body: spec }, spec, warnings: lintSpec(spec) };
}

/** What of a file goes into the catalog. */
export function suppliedBy(documents: CheckedDocument[]): Content["documents"] {
  const supplied = documents.flatMap((it) => it.supplied ?? []);
  return documentFamilies.flatMap((family) => supplied.filter(({ kind }) => familyOf(kind) === family));
}

/** Most fields grant something, and without a value grant nothing. These few take something away. */
function emptyRestrictions({ matchingCriteria }: Record<string, unknown>): FieldError[] {
  const restrictions: PropertyKey[] = ["readOnly", "subPath", "hostUsers", "drop", "fsGroupChangePolicy"];
  return unsetFields(matchingCriteria, ["matchingCriteria"])
    .filter((path) => restrictions.includes(path.at(-1) ?? ""))
    .map((path) => ({ path, message: "has no value, so it restricts nothing", remedy: "Give one, or remove it." }));
}

function checkSynchronizer(document: Document): Findings {
  const read = validate(allowlistSynchronizer, document.value);
  if (read.fieldErrors) return { errors: read.fieldErrors };
  const { spec } = read.value;
  if (!spec)
    return {
      warnings: [
        { path: ["spec"], message: "missing, so it installs nothing", remedy: "Add allowlistPaths under it." },
      ],
    };
  const errors = spec.allowlistPaths.flatMap((text, position) => {
    const { fault } = parsePath(text);
    return fault ? { path: ["spec", "allowlistPaths", position], ...fault } : [];
  });
  return { errors };
}

/** Aliases and escapes can make a small file large, and an entry holds it as base64. */
export function sizeErrors(documents: CheckedDocument[], images: VerifiedImage[] = []): Problem[] {
  let bytes = 0;
  for (const part of [...suppliedBy(documents).map(({ body }) => body), ...images]) {
    bytes += (Buffer.byteLength(JSON.stringify(part)) * 4) / 3;
  }
  if (bytes <= limits.catalogEntryBytes) return [];
  const message = `as a catalog entry it takes ${formatBytes(bytes)}, more than the limit of ${formatBytes(limits.catalogEntryBytes)}`;
  return [{ message, remedy: "Split it into smaller files." }];
}
