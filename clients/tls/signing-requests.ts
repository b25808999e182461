import type { RequestedIdentity } from "../../schemas/kubernetes/machines.ts";
import { algorithm, newKeys, pemOfKey } from "./keys.ts";
import "reflect-metadata";
import * as x509 from "@peculiar/x509";

const block = /-----BEGIN CERTIFICATE REQUEST-----([\w+/=\s]+)-----END CERTIFICATE REQUEST-----/;

/** Throws if the text holds no request in PEM form. */
export async function readSigningRequest(pem: string): Promise<RequestedIdentity> {
  const request = new x509.Pkcs10CertificateRequest(Buffer.from(block.exec(pem)?.[1] ?? "", "base64"));
  const subject = request.subjectName
    .toJSON()
    .flatMap((part) =>
      Object.entries(part).flatMap(([type, values]) => values.map((value): [string, string] => [type, value])),
    );
  // Extensions are an attribute, and one that we did not understand could still mean something to the signer.
  const extensions = request.attributes.flatMap(({ type, values }) =>
    values.some(({ byteLength }) => byteLength > 2) ? type : [],
  );
  // The signer may read another block, and leaves out of the certificate a name in an encoding that it does not know.
  const encoded = Buffer.from(request.subjectName.toArrayBuffer());
  const isPlain = pem.replace(block, "").trim() === "" && subject.every(([, value]) => encoded.includes(value));
  return { subject, extensions, isPlain, isSigned: await request.verify().catch(() => false) };
}

/** A new key, and a request in PEM form for it to be certified under this name and organisation. */
export async function createSigningRequest(
  name: string,
  organisation: string,
): Promise<{ request: string; key: string }> {
  const keys = await newKeys();
  const request = await x509.Pkcs10CertificateRequestGenerator.create({
    name: [{ O: [organisation] }, { CN: [name] }],
    keys,
    signingAlgorithm: algorithm,
  });
  return { request: request.toString("pem"), key: pemOfKey(keys) };
}
