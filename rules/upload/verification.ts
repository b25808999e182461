import { limits, uploadLimits } from "../../schemas/limits.ts";
import type { Problem } from "../../schemas/problem.ts";
import type { VerifiedImage } from "../../schemas/records/catalog.ts";
import { digestsByEntry, type EntryDigests } from "../allowlist/listed-digests.ts";
import { checkFileSignature } from "../signatures/file.ts";
import { type CheckedDocument, type CheckedFile, checkFile, sizeErrors } from "./check-file.ts";
import { checkImages, type ImageQuery, type ImageResult, imageQueryFor, imageQueryId } from "./images.ts";
import type { Trust } from "./trust.ts";

export interface VerificationResult extends CheckedFile {
  signedBy?: string;
  images: VerifiedImage[];
}

export type ImageResults = Map<string, ImageResult>;

/** Checks a file as far as can be done without a registry, and concludes once its queries have been answered. */
export class Verification {
  readonly #file: CheckedFile & { signedBy?: string };
  readonly #trust: Trust;
  readonly #digests: Map<CheckedDocument, EntryDigests[]>;

  constructor(file: CheckedFile & { signedBy?: string }, trust: Trust) {
    this.#trust = trust;
    this.#digests = new Map(file.documents.map((it) => [it, it.allowlist ? digestsByEntry(it.allowlist) : []]));
    const count = [...this.#digests.values()].flat().reduce((total, { digests }) => total + digests.length, 0);
    const excess = count > limits.digestsPerFile ? [tooManyDigests(count)] : [];
    if (excess.length > 0) this.#digests.clear();
    this.#file = { ...file, errors: [...file.errors, ...excess] };
  }

  static of(file: { bytes: Uint8Array; signature?: Uint8Array }, trust: Trust, now: number): Verification {
    const checked = checkFile(file.bytes, now);
    if (trust.fileKeys.length === 0 || file.bytes.length > uploadLimits.bytes) return new Verification(checked, trust);
    const { signedBy, problem } = checkFileSignature(file.bytes, file.signature, trust.fileKeys);
    return new Verification(
      { ...checked, signedBy, errors: [...(problem ? [problem] : []), ...checked.errors] },
      trust,
    );
  }

  /** Each one once. */
  get queries(): ImageQuery[] {
    const queries = [...this.#digests.values()]
      .flat()
      .flatMap(({ rule, digests }) => digests.map((listed) => imageQueryFor(listed, rule.entry.name, this.#trust)))
      .flatMap((query) => ("remedy" in query ? [] : query));
    return [...new Map(queries.map((query) => [imageQueryId(query), query])).values()];
  }

  /** Whether it is refused whatever a registry might say. */
  get isHopeless(): boolean {
    return errorsIn(this.#judge(new Map())).length > 0;
  }

  /** Only a hopeless file may go without a result for each query. */
  conclude(results: ImageResults): VerificationResult {
    const file = this.#judge(results);
    const found = this.queries.map((query) => results.get(imageQueryId(query)));
    if (errorsIn(file).length === 0 && found.includes(undefined)) throw new Error("a digest was never looked up");
    const images = found.flatMap((result) => (result?.is === "verified" ? result.image : []));
    const needsMeasuring = file.errors.length === 0 && images.length > 0;
    return { ...file, images, errors: needsMeasuring ? sizeErrors(file.documents, images) : file.errors };
  }

  #judge(results: ImageResults): CheckedFile {
    const documents = this.#file.documents.map((document) => {
      const { refusals, warnings } = checkImages(this.#digests.get(document) ?? [], this.#trust, results);
      return {
        ...document,
        errors: [...document.errors, ...refusals.map(document.locate)],
        warnings: [...warnings.map(document.locate), ...document.warnings],
      };
    });
    return { ...this.#file, documents };
  }
}

export function errorsIn({ errors, documents }: CheckedFile): Problem[] {
  return [...errors, ...documents.flatMap((document) => document.errors)];
}

function tooManyDigests(count: number): Problem {
  return {
    message: `the file's entries have ${count} digests, more than the limit of ${limits.digestsPerFile}`,
    remedy: "Remove those of old releases, or split it into smaller files.",
  };
}
