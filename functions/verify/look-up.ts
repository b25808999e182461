import pMap from "p-map";
import type { Registry } from "../../clients/registry/registry.ts";
import {
  checkBundleSignature,
  checkLegacySignature,
  type SignatureFailure,
  type SignatureResult,
  signatureFailures,
} from "../../rules/approvals/image.ts";
import { signaturePredicate } from "../../rules/signatures/signature.ts";
import { type ImageQuery, type ImageResult, imageQueryId } from "../../rules/upload/images.ts";
import type { ImageResults } from "../../rules/upload/verification.ts";
import { codeOf, messageOf } from "../../schemas/errors.ts";
import type { Descriptor } from "../../schemas/images/oci.ts";
import { limits } from "../../schemas/limits.ts";

const bundleType = "application/vnd.dev.sigstore.bundle";
const legacyType = "application/vnd.dev.cosign.simplesigning.v1+json";
const legacyAttestationType = "application/vnd.dsse.envelope.v1+json";

/** Of each format, for one image. */
const maxSignatures = 100;

export async function findAll(
  queries: ImageQuery[],
  find: (query: ImageQuery) => Promise<ImageResult>,
): Promise<ImageResults> {
  const answer = async (query: ImageQuery) => [imageQueryId(query), await find(query)] as const;
  return new Map(await pMap(queries, answer, { concurrency: 4 }));
}

/** Asks a registry about one digest. An outage is thrown, since it says nothing of the image. */
export async function lookUp(query: ImageQuery, registries: ReadonlyMap<string, Registry>): Promise<ImageResult> {
  const { repository, digest, signers } = query;
  const registry = registries.get(repository.host);
  if (!registry) return { is: "unchecked", why: `${repository.host} is not configured` };
  try {
    const manifest = await registry.manifest(repository.path, digest);
    if (!manifest) return { is: "missing" };
    const proof = signers.length > 0 ? await bestProof(query, registries) : undefined;
    if (proof && proof.is !== "signed") return proof;
    const children = manifest.manifests.map((child) => child.digest);
    return { is: "verified", image: { repository: repository.name, digest, children, ...proof?.signed } };
  } catch (error) {
    if (codeOf(error) === "untrusted") return { is: "unchecked", why: messageOf(error) };
    if (codeOf(error) === "invalid") return { is: "damaged", why: messageOf(error) };
    throw error;
  }
}

async function bestProof(query: ImageQuery, registries: ReadonlyMap<string, Registry>): Promise<SignatureResult> {
  const found: SignatureFailure[] = [];
  const failures: unknown[] = [];
  const searches = [...query.signatureRepositories, query.repository].flatMap((repository) => {
    const registry = registries.get(repository.host);
    return registry ? [bundleProofs, legacyProofs].map((proofs) => proofs({ ...query, repository }, registry)) : [];
  });
  // Trouble with one place or format must not hide a good signature in another.
  for (const search of searches) {
    try {
      for await (const proof of search) {
        if (proof.is === "signed") return proof;
        found.push(proof);
      }
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures.find((error) => codeOf(error) === "unavailable") ?? failures[0];
  const rank = ({ is }: SignatureFailure) => signatureFailures.indexOf(is);
  return found.sort((a, b) => rank(a) - rank(b))[0] ?? { is: "unsigned" };
}

/** What a referrer says of itself is unsigned, and often wrong. It decides only what is read first, or not at all. */
async function* bundleProofs(
  { repository, digest, signers }: ImageQuery,
  registry: Registry,
): AsyncIterable<SignatureResult> {
  const promise = (it: Descriptor) =>
    Number(predicateOf(it) === signaturePredicate) + Number(it.artifactType?.startsWith(bundleType) ?? false);
  const referrers = (await registry.referrers(repository.path, digest)).toSorted((a, b) => promise(b) - promise(a));
  for (const referrer of referrers.slice(0, maxSignatures)) {
    const manifest = await unlessDamaged(registry.manifest(repository.path, referrer.digest));
    const layer = manifest?.layers.find(({ mediaType }) => mediaType.startsWith(bundleType));
    if (!manifest || !layer) continue;
    if ((predicateOf(manifest) ?? signaturePredicate) !== signaturePredicate) yield { is: "attestation" };
    else {
      const bundle = await contentOf(layer, repository.path, registry);
      if (bundle) yield checkBundleSignature(bundle, digest, signers);
    }
  }
}

async function* legacyProofs(
  { repository, digest, signers }: ImageQuery,
  registry: Registry,
): AsyncIterable<SignatureResult> {
  const manifest = await unlessDamaged(registry.manifest(repository.path, `${digest.replace(":", "-")}.sig`));
  for (const layer of manifest?.layers.slice(-maxSignatures) ?? []) {
    if (layer.mediaType === legacyAttestationType) yield { is: "attestation" };
    const payload = layer.mediaType === legacyType && (await contentOf(layer, repository.path, registry));
    if (payload) yield checkLegacySignature(payload, layer.annotations ?? {}, digest, signers);
  }
}

function predicateOf({ annotations }: Pick<Descriptor, "annotations">): string | undefined {
  return annotations?.["dev.sigstore.bundle.predicateType"];
}

async function contentOf(layer: Descriptor, repository: string, registry: Registry): Promise<Buffer | undefined> {
  return layer.size > limits.registryManifestBytes ? undefined : unlessDamaged(registry.blob(repository, layer.digest));
}

/** One broken thing beside an image must not hide a good signature. */
function unlessDamaged<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error: unknown) => {
    if (codeOf(error) === "invalid") return undefined;
    throw error;
  });
}
