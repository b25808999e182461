import { bucketSchemes, gitScheme, providerOf } from "../../schemas/config/bucket-providers.ts";
import { limits } from "../../schemas/limits.ts";
import type { FieldErrorDetail } from "../../schemas/problem.ts";
import type { FileRef, Selector, SourceLocation } from "../../schemas/records/catalog.ts";
import { isDocumentFile } from "../documents/file-names.ts";
import { printable, quoted } from "../text/printable.ts";

interface ParsedPath {
  scheme: string | undefined;
  bucket: string | undefined;
  key: string;
  below: boolean;
  fault?: undefined;
}

/** A selector, and what goes before a file's path to spell it as the synchronizer did. */
export interface Selection extends Selector {
  lead: string;
}

/** Reads a bucket's URL such as `gs://bucket/key`, `git://source/key`, `gke://key` or a bare key. A key may end in `*` to mean a folder. */
export function parsePath(text: string): ParsedPath | { fault: FieldErrorDetail } {
  const refuse = (what: string, remedy: string) => ({ fault: { message: `${quoted(text)} ${what}`, remedy } });
  const [, scheme, rest = ""] = /^(?:([a-z0-9]+):\/\/)?(.*)$/is.exec(text) ?? [];
  const namesBucket = scheme === gitScheme || providerOf({ url: text }) !== undefined;
  if (scheme !== undefined && scheme !== "gke" && !namesBucket) {
    const known = [gitScheme, ...bucketSchemes].toSorted().join("://, ");
    return refuse("has an unknown scheme", `Start it with gke://, ${known}://, or give a bare key.`);
  }
  const [bucket, ...segments] = namesBucket ? rest.split("/") : [undefined, ...rest.split("/")];
  const below = segments.at(-1) === "*";
  const key = segments.join("/").slice(0, below ? -1 : undefined);

  if (bucket === "")
    return refuse("names no bucket", `Write ${scheme}://${scheme === gitScheme ? "SOURCE" : "BUCKET"}/KEY.`);
  if (key.includes("*")) return refuse("has a * inside it", "Only a whole folder can be named, as dir/*.");
  if (!below && !isDocumentFile(key))
    return refuse("is not a .yaml, .yml or .json file", "For a folder, end it with /*.");
  if (Buffer.byteLength(key) > limits.pathBytes)
    return refuse(`is longer than the limit of ${limits.pathBytes} bytes`, "Shorten it.");
  return { scheme, bucket, key, below };
}

/** Finds the sources that a path points into. */
export function resolvePath(
  text: string,
  sources: readonly SourceLocation[],
  bucketName?: string,
): { selections: Selection[]; fault?: undefined } | { fault: FieldErrorDetail } {
  const parsed = parsePath(text);
  if (parsed.fault) return parsed;
  const { scheme, key, below } = parsed;
  const lead = text.slice(0, text.length - key.length - (below ? 1 : 0));
  const bucket = parsed.bucket ?? (scheme === undefined ? bucketName || undefined : undefined);

  if (bucket === undefined) {
    const source = sources.find((source) => source.default);
    if (source) return { selections: [{ source: source.name, path: key, below, lead }] };
    return {
      fault: { message: "there is no default source", remedy: "Name a bucket, or mark a source as the default." },
    };
  }

  const urls = (scheme ? [scheme] : bucketSchemes).map((scheme) => `${scheme}://${bucket}`);
  const selections = sources.flatMap(({ name, bucket, prefix }) => {
    if (!urls.includes(bucket ?? "") || !(key.startsWith(prefix) || (below && prefix.startsWith(key)))) return [];
    return { source: name, path: key.slice(prefix.length), below, lead: lead + prefix };
  });
  if (selections.length > 0) return { selections };
  if (scheme === gitScheme) {
    const remedy = "Write git://SOURCE/PATH, with the source's name in the pipeline's configuration.";
    return { fault: { message: `no Git source is named ${printable(bucket)}`, remedy } };
  }
  const message = `no source covers this path in the bucket ${printable(bucket)}`;
  return { fault: { message, remedy: "Add the bucket to sources in the pipeline's configuration." } };
}

/** What some paths select. One that cannot be resolved selects nothing. */
export function selectorsOf(paths: readonly string[], sources: readonly SourceLocation[]): Selector[] {
  return paths.flatMap((path) => {
    const resolved = resolvePath(path, sources);
    return resolved.fault ? [] : resolved.selections;
  });
}

export function selects(selector: Selector, file: FileRef): boolean {
  return (
    selector.source === file.source &&
    (selector.below ? file.path.startsWith(selector.path) : file.path === selector.path)
  );
}

/** A cluster may name thousands of single files, which must not each be tried for each file. */
export function anySelects(selectors: Selector[]): (file: FileRef) => boolean {
  const files = new Set(selectors.filter(({ below }) => !below).map(fileId));
  const folders = selectors.filter(({ below }) => below);
  return (file) => files.has(fileId(file)) || folders.some((folder) => selects(folder, file));
}

export function covers(outer: Selector, inner: Selector): boolean {
  return selects(outer, inner) && (outer.below || !inner.below);
}

/** One string for each file. A source's name has no slash. */
export function fileId({ source, path }: FileRef): string {
  return `${source}/${path}`;
}
