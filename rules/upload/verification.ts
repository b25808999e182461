import { limits, uploadLimits } from "../../schemas/limits.ts";
import type { Problem } from "../../schemas/problem.ts";
import type { VerifiedImage } from "../../schemas/records/catalog.ts";
import type { Approval } from "../../schemas/records/signatures.ts";
import { digestsByEntry, type EntryDigests } from "../allowlist/listed-digests.ts";
import { checkFileSignatures, type SignedFile } from "../approvals/file.ts";
import { approvalProblems } from "../approvals/quorum.ts";
import { type CheckedDocument, type CheckedFile, checkFile, sizeErrors } from "./check-file.ts";
import { checkImages, type ImageQuery, type ImageResult, imageQueryFor, imageQueryId } from "./images.ts";
import type { Trust } from "./trust.ts";

interface ApprovedFile extends CheckedFile {
  approvals: Approval[];
  /** Those of `errors` that more approvals would end. */
  approvalErrors: Problem[];
}

export interface VerificationResult extends ApprovedFile {
  images: VerifiedImage[];
}

export type ImageResults = Map<string, ImageResult>;

/** Checks a file as far as can be done without a registry, and concludes once its queries have been answered. */
export class Verification {
  readonly #file: ApprovedFile;
  readonly #trust: Trust;
  readonly #digests: Map<CheckedDocument, EntryDigests[]>;

  constructor(file: CheckedFile & { approvals: Approval[]; approvalErrors?: Problem[] }, trust: Trust) {
    this.#trust = trust;
    this.#digests = new Map(file.documents.map((it) => [it, it.allowlist ? digestsByEntry(it.allowlist) : []]));
    const count = [...this.#digests.values()].flat().reduce((total, { digests }) => total + digests.length, 0);
    const excess = count > limits.digestsPerFile ? [tooManyDigests(count)] : [];
    if (excess.length > 0) this.#digests.clear();
    const { approvalErrors = [] } = file;
    this.#file = { ...file, approvalErrors, errors: [...approvalErrors, ...file.errors, ...excess] };
  }

  static of(file: SignedFile, trust: Trust, now: number): Verification {
    const checked = checkFile(file.bytes, now);
    if (trust.fileSigners.length === 0 || file.bytes.length > uploadLimits.bytes)
      return new Verification({ ...checked, approvals: [] }, trust);
    const { approvals, faults } = checkFileSignatures(file, trust.fileSigners);
    return new Verification(
      { ...checked, approvals, approvalErrors: approvalProblems(approvals, faults, trust) },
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

  #judge(results: ImageResults): ApprovedFile {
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
