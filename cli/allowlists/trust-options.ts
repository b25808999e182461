import type * as z from "zod";
import { signerReader } from "../../functions/hosts/signers.ts";
import { identityFault } from "../../rules/approvals/identity.ts";
import { quorumFault, repositoryFault } from "../../rules/approvals/settings.ts";
import { repositoryOf } from "../../rules/images/repository.ts";
import { quoted } from "../../rules/text/printable.ts";
import type { Trust } from "../../rules/upload/trust.ts";
import { identityText, issuerUrl, type SignerConfig } from "../../schemas/config/signers.ts";
import { documentKinds } from "../../schemas/documents/document-kinds.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { MiB } from "../../schemas/limits.ts";
import type { FieldErrorDetail } from "../../schemas/problem.ts";
import { readUpTo, shownPath } from "../files/read.ts";

export interface TrustOptions {
  key?: string[];
  identity?: string[];
  issuer?: string[];
  approvals?: number;
  registry?: string[];
  imageKey?: string[];
  imageIdentity?: string[];
  imageIssuer?: string[];
  signatureRepository?: string[];
  trustedRoot?: string;
  requireDigests?: boolean;
}

const usage = (message: string) => new HallpassError("usage", message);

/** The settings of a source that had these options. An option that would require nothing is refused. */
export async function trustOf(options: TrustOptions, registries: string[]): Promise<Trust> {
  const { key = [], imageKey = [], signatureRepository = [], approvals, trustedRoot } = options;
  const ofFiles = [
    ...key.map((it) => ({ key: it, name: shownPath(it) })),
    ...identities("--", options.identity, options.issuer),
  ];
  const ofImages = [...imageKey, ...identities("--image-", options.imageIdentity, options.imageIssuer)];
  if (approvals && ofFiles.length === 0)
    throw usage("--approvals needs --key or --identity, which say who may approve.");
  if (trustedRoot && !options.identity && !options.imageIdentity)
    throw usage("--trusted-root needs --identity or --image-identity, which say who must have signed.");
  if (signatureRepository.length > 0 && ofImages.length === 0)
    throw usage("--signature-repository needs --image-key or --image-identity, which say who must have signed.");
  if (ofImages.length > 0 && registries.length === 0)
    throw usage(
      `--image-${options.imageKey ? "key" : "identity"} needs --registry, which names the registries that may be asked.`,
    );
  for (const name of signatureRepository) refuseIf(repositoryFault(name, registries), "--signature-repository", name);

  const readSigners = signerReader((file) => readUpTo(file, MiB), trustedRoot, shownPath);
  const fileSigners = (await readSigners(ofFiles)).filter(
    (it, at, all) => all.findIndex(({ id }) => id === it.id) === at,
  );
  const quorum = { fileSigners, approvals: approvals ?? 1 };
  refuseIf(quorumFault(quorum), "--approvals", String(approvals));
  const signatureRepositories = signatureRepository.flatMap((name) => repositoryOf(name) ?? []);
  return {
    kinds: documentKinds,
    // An image that is admitted by name could be any image, signed or not.
    admitImagesBy: ofImages.length > 0 ? "signature" : options.requireDigests ? "digest" : "name",
    uncheckedDigests: "warn",
    ...quorum,
    registries,
    imageRules: new Map([["*", { signers: await readSigners(ofImages), signatureRepositories }]]),
  };
}

/** `prefix` is what the two options' names start with. */
function identities(prefix: string, given: string[] = [], issuers: string[] = []): SignerConfig[] {
  if (issuers.length !== given.length && (issuers.length !== 1 || given.length === 0))
    throw usage(`${prefix}identity and ${prefix}issuer go together. Give one issuer, or one for each identity.`);
  for (const issuer of issuers) refuseIf(faultUnder(issuerUrl, issuer), `${prefix}issuer`, issuer);
  for (const it of given) refuseIf(faultUnder(identityText, it) ?? identityFault(it), `${prefix}identity`, it);
  return given.map((identity, at) => ({ identity, issuer: issuers[at] ?? issuers[0] }));
}

function faultUnder(schema: z.ZodType, value: string): FieldErrorDetail | undefined {
  const [issue] = schema.safeParse(value).error?.issues ?? [];
  return issue && { message: "it is not valid", remedy: issue.message };
}

function refuseIf(fault: FieldErrorDetail | undefined, option: string, value: string): void {
  if (fault) throw usage(`${option} ${quoted(value)}: ${fault.message}. ${fault.remedy}`);
}
