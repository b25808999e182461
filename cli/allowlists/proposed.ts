import { relative, sep } from "node:path";
import { readTrust } from "../../functions/hosts/setup.ts";
import { fileId, resolvePath } from "../../rules/catalog/paths.ts";
import type { LocalFile, Placement } from "../../rules/preview/placement.ts";
import { imageQueryId } from "../../rules/upload/images.ts";
import type { Trust } from "../../rules/upload/trust.ts";
import { decideUpload, uploadOf } from "../../rules/upload/verdict.ts";
import { type ImageResults, Verification } from "../../rules/upload/verification.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { locationOf } from "../../schemas/config/source-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import type { Content, FileRef, Selector } from "../../schemas/records/catalog.ts";
import type { ProposedFile } from "../../schemas/records/preview.ts";
import { invalidFile } from "../files/problems.ts";
import { type InputFile, readObjectFiles, shownPath } from "../files/read.ts";
import { allowlistsIn } from "./read.ts";

export interface Upload extends LocalFile {
  bytes: Uint8Array;
}

/** The files that hold allowlists. `places` is empty, or says where each of `paths` is to go. */
export async function readUploads(paths: string[], places: string[], config: PipelineConfig): Promise<Upload[]> {
  const uploads: Upload[] = [];
  for (const [position, given] of paths.entries()) {
    const place = places[position];
    const selector = place === undefined ? undefined : selectorOf(place, config);
    for await (const file of readObjectFiles([given], uploadLimits.bytes)) {
      const names = allowlistsIn(file).map(({ name }) => name);
      const at = selector && placeOf(file, given, selector);
      if (at && uploads.some((it) => it.at && fileId(it.at) === fileId(at)))
        throw new HallpassError("usage", `--as puts two files at ${shownPath(fileId(at))}.`);
      if (names.length > 0) uploads.push({ path: file.path, bytes: file.bytes, names, at });
    }
  }
  if (uploads.length > 0) return uploads;
  throw new HallpassError("invalid", `${paths.map(shownPath).join(", ")}: no WorkloadAllowlist found. Check the path.`);
}

function selectorOf(text: string, { sources }: PipelineConfig): Selector {
  const resolved = resolvePath(text, sources.map(locationOf));
  const [selector, ...more] = resolved.fault ? [] : resolved.selections;
  if (selector && more.length === 0) return selector;
  const { message, remedy } = resolved.fault ?? { message: "it is in several sources", remedy: "Name one of them." };
  throw new HallpassError("usage", `--as ${shownPath(text)}: ${message}. ${remedy}`);
}

function placeOf(file: InputFile, given: string, { source, path, below }: Selector): FileRef {
  if (file.found !== below)
    throw new HallpassError("usage", "With --as, give a file's path for a file, and FOLDER/* for a folder.");
  return { source, path: below ? path + relative(given, file.path).replaceAll(sep, "/") : path };
}

/** What the catalog would hold. It throws if a source would refuse a file that is to go there. */
export async function proposedFiles(placements: Placement<Upload>[], config: PipelineConfig): Promise<ProposedFile[]> {
  const { sources } = await readTrust({ ...config, dockerConfig: undefined });
  /** A file that goes to several places is sent once. */
  const proposed = new Map<Upload, ProposedFile>();
  for (const { config, trust } of sources) {
    for (const { source, path, file } of placements.filter(({ source }) => source === config.name)) {
      const { documents, requires } = contentOf(file, trust);
      proposed.set(file, {
        documents: documents.filter(({ kind }) => kind === "WorkloadAllowlist"),
        places: [...(proposed.get(file)?.places ?? []), { source, path, requires, images: [] }],
      });
    }
  }
  return [...proposed.values()];
}

/** A preview comes before a file is signed, and asks no registry. So it takes both checks for passed. */
function contentOf({ path, bytes }: Upload, trust: Trust): Content {
  const now = Date.now();
  const verification = Verification.of({ bytes }, { ...trust, fileSigners: [] }, now);
  const results: ImageResults = new Map();
  for (const query of verification.queries) {
    const image = { repository: query.repository.name, digest: query.digest, children: [] };
    results.set(imageQueryId(query), { is: "verified", image });
  }
  const { content, refusal } = decideUpload(
    uploadOf({ bytes, version: "" }, now),
    verification.conclude(results),
    trust,
  );
  if (!content) throw invalidFile(path, refusal?.problems ?? []);
  return content;
}
