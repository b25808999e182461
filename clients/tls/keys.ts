import { createPrivateKey, KeyObject, webcrypto, X509Certificate } from "node:crypto";

export interface KeyPairPem {
  certificate: string;
  key: string;
}

export const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

export function newKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
}

export function pemOfKey({ privateKey }: webcrypto.CryptoKeyPair): string {
  return KeyObject.from(privateKey).export({ type: "pkcs8", format: "pem" }).toString();
}

export function isKeyPair({ certificate, key }: KeyPairPem): boolean {
  try {
    return new X509Certificate(certificate).checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}

/** Only the certificates of a file, which may hold a key beside them. */
export function certificatesInPem(pem: string): string | undefined {
  return pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g)?.join("\n");
}
