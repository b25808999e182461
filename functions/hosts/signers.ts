import { once } from "../../clients/control/once.ts";
import { identitySigner, keySigner, type TrustedSigner } from "../../rules/approvals/signers.ts";
import { cosignKeyFrom } from "../../rules/signatures/cosign-key.ts";
import { publicTrustedRoot, trustedRootFrom } from "../../rules/signatures/trusted-root.ts";
import { fieldsOf, type SignerConfig } from "../../schemas/config/signers.ts";

/** Reads signers' keys, and for the first identity the trusted root. Without a file, that is the public one. */
export function signerReader(
  read: (file: string) => Promise<Uint8Array>,
  rootFile: string | undefined,
  shown = (file: string) => file,
): (signers: readonly SignerConfig[]) => Promise<TrustedSigner[]> {
  const root = once(async () =>
    rootFile ? trustedRootFrom(await read(rootFile), shown(rootFile)) : publicTrustedRoot(),
  );
  async function readSigner(signer: SignerConfig): Promise<TrustedSigner> {
    const { name, key, identity = "", issuer = "" } = fieldsOf(signer);
    if (key !== undefined) return keySigner(cosignKeyFrom(await read(key), shown(key)), name);
    return identitySigner({ name, identity, issuer }, await root());
  }
  return (signers) => Promise.all(signers.map(readSigner));
}
