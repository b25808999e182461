import { deviceSpecs, digestsOnly, type Entry, tracing } from "../../schemas/catalog.ts";
import { cdiKind } from "../../schemas/cdi.ts";
import type { Flaw } from "../../schemas/problem.ts";
import type { Origin } from "../../schemas/reports.ts";
import { isPolicyKind } from "../../schemas/tracing-policy.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { Patterns } from "../allowlist/patterns.ts";
import { readAllowlist } from "../allowlist/read.ts";
import { specsIn } from "../cdi/read.ts";
import { formatField } from "../documents/problems.ts";
import { printable } from "../text/printable.ts";
import { policiesIn } from "../tracing/read.ts";

export type Compiled = { allowlists: Allowlist[]; error?: undefined } | { allowlists: []; error: string };

/**
 * Compiles the allowlists of an entry. The pipeline has checked them, so a failure means that it is a newer release,
 * which knows of a restriction that this one would not enforce.
 */
export function compileEntry(entry: Entry): Compiled {
  const { content } = entry;
  const tooNew = (what: string): Compiled => ({ allowlists: [], error: `${what}. Upgrade the cluster agent.` });
  const { requires = [], documents = [] } = content ?? {};
  const unknown = requires.filter((name) => ![digestsOnly, tracing, deviceSpecs].includes(name));
  if (unknown.length > 0) return tooNew(`the file requires ${printable(unknown.join(", "))}`);

  const unreadable = (flaws: Flaw[]) =>
    tooNew(
      flaws
        .map(({ path, message }) => `${formatField(path)}: ${message}`)
        .slice(0, 3)
        .join("; "),
    );
  const flaws = [...policiesIn(entry).flaws, ...specsIn(entry).flaws];
  if (flaws.length > 0) return unreadable(flaws);

  const [patterns, origin] = [new Patterns(), originOf(entry)];
  const allowlists: Allowlist[] = [];
  for (const { kind, body } of documents) {
    if (kind !== "WorkloadAllowlist") continue;
    const read = readAllowlist(body, patterns);
    if (read.flaws) return unreadable(read.flaws);
    read.value.terms.digestsOnly = requires.includes(digestsOnly);
    read.value.terms.origin = origin;
    allowlists.push(read.value);
  }
  return { allowlists };
}

export function originOf({ source, path, generation, content }: Entry): Origin | undefined {
  if (!content) return undefined;
  const { version, versionId, sha256 } = content.upload;
  // S3 calls the version "null" where the bucket keeps none.
  const bucketVersion = printable(versionId && versionId !== "null" ? versionId : version, 1100);
  return { source, path: printable(path, 1024), generation, sha256, bucketVersion, signedBy: content.signedBy };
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
  return (entry.content?.documents ?? [])
    .filter(({ kind }) => isPolicyKind(kind) || kind === cdiKind)
    .map(({ name }) => name);
}
