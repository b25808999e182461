import type { VerifiedImage } from "../../schemas/catalog.ts";
import { limits, uploadLimits } from "../../schemas/limits.ts";
import type { Problem } from "../../schemas/problem.ts";
import { type Finding, judgeImages, type Question, questionFor, questionId } from "../images/judge.ts";
import { digestsByEntry, type EntryDigests } from "../images/listed-digests.ts";
import { checkFileSignature } from "../signatures/file.ts";
import { type CheckedDocument, type CheckedFile, checkFile, sizeErrors } from "./check-file.ts";
import type { Trust } from "./trust.ts";

export interface ExaminedFile extends CheckedFile {
  signedBy?: string;
  images: VerifiedImage[];
}

export type Findings = Map<string, Finding>;

/** Checks a file as far as can be done without a registry, and concludes once its questions have been answered. */
export class Examination {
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

  static of(file: { bytes: Uint8Array; signature?: Uint8Array }, trust: Trust, now: number): Examination {
    const checked = checkFile(file.bytes, now);
    if (trust.fileKeys.length === 0 || file.bytes.length > uploadLimits.bytes) return new Examination(checked, trust);
    const { signedBy, problem } = checkFileSignature(file.bytes, file.signature, trust.fileKeys);
    return new Examination({ ...checked, signedBy, errors: [...(problem ? [problem] : []), ...checked.errors] }, trust);
  }

  /** Each one once. */
  get questions(): Question[] {
    const questions = [...this.#digests.values()]
      .flat()
      .flatMap(({ rule, digests }) => digests.map((listed) => questionFor(listed, rule.entry.name, this.#trust)))
      .flatMap((question) => ("remedy" in question ? [] : question));
    return [...new Map(questions.map((question) => [questionId(question), question])).values()];
  }

  /** Whether it is refused whatever a registry might say. */
  get isHopeless(): boolean {
    return errorsIn(this.#judge(new Map())).length > 0;
  }

  /** Only a hopeless file may go without a finding for each question. */
  conclude(findings: Findings): ExaminedFile {
    const file = this.#judge(findings);
    const found = this.questions.map((question) => findings.get(questionId(question)));
    if (errorsIn(file).length === 0 && found.includes(undefined)) throw new Error("a digest was never looked up");
    const images = found.flatMap((finding) => (finding?.is === "verified" ? finding.image : []));
    const needsMeasuring = file.errors.length === 0 && images.length > 0;
    return { ...file, images, errors: needsMeasuring ? sizeErrors(file.documents, images) : file.errors };
  }

  #judge(findings: Findings): CheckedFile {
    const documents = this.#file.documents.map((document) => {
      const { errors, warnings } = judgeImages(this.#digests.get(document) ?? [], this.#trust, findings);
      return {
        ...document,
        errors: [...document.errors, ...errors.map(document.locate)],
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
