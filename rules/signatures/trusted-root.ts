import { TrustedRoot as TrustedRootMessage } from "@sigstore/protobuf-specs";
import { type TrustMaterial, toTrustMaterial } from "@sigstore/verify";
import { HallpassError } from "../../schemas/errors.ts";
import { sha256 } from "../catalog/keys.ts";
import { decodeText } from "../documents/decode.ts";
import { Certificate } from "./certificate.ts";

/** The certificate authorities, logs and timestamp authorities of one Sigstore. */
export interface TrustedRoot {
  /** It differs whenever the root does, and not with how its file was saved. */
  hash: string;
  authorities: Authority[];
  material: TrustMaterial;
}

export type Authority = TrustMaterial["certificateAuthorities"][number] & {
  id: string;
  wasIssuing(time: number): boolean;
};

const givingARoot =
  "Give a trusted_root.json, as hallpass trusted-root refresh or cosign trusted-root create writes it.";

/** `name` says where the bytes came from. */
export function trustedRootFrom(bytes: Uint8Array, name: string, remedy = givingARoot): TrustedRoot {
  const refuse = (what: string, cause?: unknown) =>
    new HallpassError("invalid", `${name} ${what}. ${remedy}`, { cause });
  let root: TrustedRoot;
  try {
    root = parse(bytes);
  } catch (cause) {
    throw refuse("is not a trusted root", cause);
  }
  if (root.authorities.length === 0) throw refuse("is not a trusted root that names a certificate authority");
  return root;
}

function parse(bytes: Uint8Array): TrustedRoot {
  const message = TrustedRootMessage.fromJSON(JSON.parse(decodeText(bytes)));
  const material = toTrustMaterial(message);
  for (const authority of [...material.certificateAuthorities, ...material.timestampAuthorities])
    authority.certChain = authority.certChain.map(({ root }) => new Certificate(root));
  const authorities = material.certificateAuthorities.flatMap((authority) => {
    const [[issuing], { start, end }] = [authority.certChain, authority.validFor];
    const wasIssuing = (time: number) => start.getTime() <= time && time <= end.getTime();
    return issuing ? { ...authority, id: sha256(issuing.publicKey).slice(0, 32), wasIssuing } : [];
  });
  return { hash: sha256(JSON.stringify(TrustedRootMessage.toJSON(message))), authorities, material };
}

/** That of Sigstore's public services, as it was when this release was made. */
export async function publicTrustedRoot(): Promise<TrustedRoot> {
  const seeds = await import("@sigstore/tuf/seeds.json", { with: { type: "json" } });
  const { targets } = seeds.default["https://tuf-repo-cdn.sigstore.dev"];
  return trustedRootFrom(Buffer.from(targets["trusted_root.json"], "base64"), "The public trusted root");
}
