import { X509Certificate } from "node:crypto";
import type { Source } from "../../../clients/control/controller.ts";
import type { KeyPairPem } from "../../../clients/tls/keys.ts";

/** Where a server's certificate comes from. */
export interface Certificates extends Source {
  toServe(now: number): KeyPairPem | undefined;
  /** What its callers must trust, or nothing while that is not known. Without `pem`, someone else tells them. */
  bundle(now: number): { pem?: string } | undefined;
  /** Its callers now have this bundle. */
  onPublished?(pem: string | undefined): void;
}

export function expiryOf({ certificate }: KeyPairPem): number {
  return Date.parse(new X509Certificate(certificate).validTo);
}
