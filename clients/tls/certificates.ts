import { algorithm, type KeyPairPem, newKeys, pemOfKey } from "./keys.ts";
import "reflect-metadata";
import { createPrivateKey, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";
import { unitMs } from "../../schemas/time.ts";

/** A certificate that is its own authority, for a server or a client. */
export function selfSigned(
  name: string,
  hosts: readonly string[],
  lifeMs = 365 * unitMs.d,
  now = Date.now(),
): Promise<KeyPairPem> {
  return create(name, lifeMs, [...asAuthority(), ...forHosts(hosts)], { now });
}

export function createAuthority(name: string, lifeMs: number): Promise<KeyPairPem> {
  return create(name, lifeMs, asAuthority());
}

export function issueCertificate(authority: KeyPairPem, hosts: readonly string[], lifeMs: number): Promise<KeyPairPem> {
  const usage = new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true);
  return create("hallpass", lifeMs, [new x509.BasicConstraintsExtension(false), usage, ...forHosts(hosts)], {
    issuer: authority,
  });
}

function asAuthority(): x509.Extension[] {
  return [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature | x509.KeyUsageFlags.keyCertSign, true),
  ];
}

/** Servers that form a cluster are each other's clients too. */
function forHosts(hosts: readonly string[]): x509.Extension[] {
  return [
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
    new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }))),
  ];
}

async function create(
  name: string,
  lifeMs: number,
  extensions: x509.Extension[],
  { issuer, now = Date.now() }: { issuer?: KeyPairPem; now?: number } = {},
): Promise<KeyPairPem> {
  const keys = await newKeys();
  const issuerKey = issuer && createPrivateKey(issuer.key).export({ type: "pkcs8", format: "der" });
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${name}`,
    issuer: issuer ? new x509.X509Certificate(issuer.certificate).subjectName : `CN=${name}`,
    // A peer's clock may be behind ours.
    notBefore: new Date(now - unitMs.h),
    notAfter: new Date(now + lifeMs),
    signingAlgorithm: algorithm,
    publicKey: keys.publicKey,
    signingKey: issuerKey
      ? await webcrypto.subtle.importKey("pkcs8", issuerKey, algorithm, false, ["sign"])
      : keys.privateKey,
    extensions,
  });
  return {
    certificate: `${certificate.toString("pem")}\n`,
    key: pemOfKey(keys),
  };
}
