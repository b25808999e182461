import {
  type DocumentsIn,
  documentFamilies,
  documentsIn,
  type FamilyName,
  familyOf,
} from "../../schemas/documents/document-kinds.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import { digestsOnly, type Entry, type Upload } from "../../schemas/records/catalog.ts";
import type { Origin } from "../../schemas/records/reports.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { Patterns } from "../allowlist/patterns.ts";
import { readAllowlist } from "../allowlist/read.ts";
import { approvalsOf, approverNames } from "../approvals/quorum.ts";
import { eachVersionOf } from "../catalog/candidates.ts";
import { specsIn } from "../cdi/read.ts";
import { formatField } from "../documents/problems.ts";
import { valueAt } from "../documents/values.ts";
import { printable } from "../text/printable.ts";
import { policiesIn } from "../tracing/read.ts";

export type Compiled = { allowlists: Allowlist[]; error?: undefined } | { allowlists: []; error: string };

const knownRequirements = [digestsOnly, ...documentFamilies.map(({ requires }) => requires)];

/**
 * Compiles the allowlists of an entry. The pipeline has checked them, so a failure means that it is a newer release,
 * which knows of a restriction that this one would not enforce.
 */
export function compileEntry(entry: Entry): Compiled {
  const tooNew = (what: string): Compiled => ({ allowlists: [], error: `${what}. Upgrade the cluster agent.` });
  const requires = entry.content?.requires ?? [];
  const unknown = requires.filter((name) => !knownRequirements.includes(name));
  if (unknown.length > 0) return tooNew(`the file requires ${printable(unknown.join(", "))}`);

  const [patterns, origin] = [new Patterns(), originOf(entry)];
  const read = {
    allowlist: documentsIn(entry, "allowlist", (body) => readAllowlist(body, patterns)),
    policy: policiesIn(entry),
    cdi: specsIn(entry),
  } satisfies Record<FamilyName, DocumentsIn<unknown>>;
  const fieldErrors = Object.values(read)
    .flatMap(({ fieldErrors }) => fieldErrors)
    .map(({ path, message }) => `${formatField(path)}: ${message}`);
  if (fieldErrors.length > 0) return tooNew(fieldErrors.slice(0, 3).join("; "));

  for (const { terms } of read.allowlist.items) {
    terms.digestsOnly = requires.includes(digestsOnly);
    terms.origin = origin;
  }
  return { allowlists: read.allowlist.items };
}

/** S3 calls the version "null" where the bucket keeps none. */
export function bucketVersionOf({ version, versionId }: Upload): string {
  return printable(versionId && versionId !== "null" ? versionId : version, 1100);
}

export function originOf({ source, path, generation, content }: Entry): Origin | undefined {
  if (!content) return undefined;
  const [{ sha256 }, bucketVersion] = [content.upload, bucketVersionOf(content.upload)];
  const signed = content.signedBy && {
    signedBy: printable(content.signedBy, 1000),
    approvedBy: approverNames(approvalsOf(content)),
  };
  return { source, path: printable(path, 1024), generation, sha256, bucketVersion, ...signed };
}

export function allowlistNames(entry: Entry | undefined): string[] {
  return (entry?.content?.documents ?? []).filter(({ kind }) => kind === "WorkloadAllowlist").map(({ name }) => name);
}

/** One allowlist of an entry that is known to compile. */
export function compileNamed(entry: Entry, name: string): Allowlist {
  const documents = entry.content?.documents.filter((it) => it.kind === "WorkloadAllowlist" && it.name === name) ?? [];
  const { allowlists, error } = compileEntry({ ...entry, content: entry.content && { ...entry.content, documents } });
  if (!allowlists[0]) throw new Error(`the allowlist ${name} no longer compiles: ${error}`);
  return allowlists[0];
}

/** Of all that is for nodes: tracing policies, and CDI specs' kinds. */
export function policyNames(entry: Entry): string[] {
  return (entry.content?.documents ?? []).filter(({ kind }) => familyOf(kind)?.isForNodes).map(({ name }) => name);
}

/** It saves compiling the rest. During a rollout, some wave has each of a file's versions. */
export function versionsThatExpire(entries: readonly Entry[]): Entry[] {
  const hasExpiry = (body: unknown) => valueAt(body, ["metadata", "annotations", annotation.expires]);
  return entries.flatMap(eachVersionOf).filter(({ content }) => content?.documents.some(({ body }) => hasExpiry(body)));
}
