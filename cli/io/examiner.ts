import { existsSync } from "node:fs";
import { findAll, lookUp } from "../../functions/verify/look-up.ts";
import { signatureFileOf } from "../../rules/documents/file-names.ts";
import { type Finding, type Question, questionId } from "../../rules/images/judge.ts";
import { cosignKeyFrom } from "../../rules/signatures/cosign-key.ts";
import { Examination, type ExaminedFile } from "../../rules/upload/examination.ts";
import type { Trust } from "../../rules/upload/trust.ts";
import { documentKinds } from "../../schemas/document-kinds.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { limits, MiB } from "../../schemas/limits.ts";
import { type InputFile, readUpTo, shownPath } from "./files.ts";
import { namedRegistries } from "./registries.ts";

export interface TrustOptions {
  key?: string[];
  registry?: string[];
  imageKey?: string[];
  requireDigests?: boolean;
}

/** Examines files as a source would that had these options for its settings. */
export async function createExaminer(
  options: TrustOptions,
  now: number,
): Promise<(file: InputFile) => Promise<ExaminedFile>> {
  if (options.imageKey && !options.registry) {
    throw new HallpassError("usage", "--image-key needs --registry, which names the registries that may be asked.");
  }
  const registries = namedRegistries(options.registry);
  const trust = await trustOf(options, [...registries.keys()]);
  const findings = new Map<string, Promise<Finding>>();
  const find = (question: Question) => {
    const finding = findings.get(questionId(question)) ?? lookUp(question, registries);
    findings.set(questionId(question), finding);
    return finding;
  };

  return async ({ path, bytes }) => {
    const signature = options.key && (await signatureOf(path));
    const examination = Examination.of({ bytes, signature }, trust, now);
    return examination.conclude(await findAll(examination.questions, find));
  };
}

async function trustOf({ key = [], imageKey, requireDigests }: TrustOptions, registries: string[]): Promise<Trust> {
  const read = (files: string[]) =>
    Promise.all(files.map(async (file) => cosignKeyFrom(await readUpTo(file, MiB), shownPath(file))));
  return {
    kinds: documentKinds,
    // An image that is admitted by name could be any image, signed or not.
    admitImagesBy: imageKey ? "signature" : requireDigests ? "digest" : "name",
    uncheckedDigests: "warn",
    fileKeys: await read(key),
    registries,
    imageKeys: new Map(imageKey ? [["*", await read(imageKey)]] : []),
  };
}

async function signatureOf(path: string): Promise<Uint8Array | undefined> {
  if (path === "-") throw new HallpassError("usage", "--key needs a file, beside which it finds FILE.sigstore.json.");
  const file = signatureFileOf(path);
  return existsSync(file) ? readUpTo(file, limits.signatureFileBytes) : undefined;
}
