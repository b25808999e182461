import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import type { LiveObject } from "../../../clients/kubernetes/resources.ts";
import type { KeyPairPem } from "../../../clients/tls/keys.ts";
import { certificateToServe } from "../../../rules/certificates/rotation.ts";
import { type ServingCertificate, servingCertificates } from "../../../schemas/records/cluster-state.ts";
import type { CachePorts } from "../runtime/ports.ts";
import { jsonIn, secretsIn } from "../state/secret-data.ts";
import type { Certificates } from "./certificates.ts";

export const certificateSecret = "hallpass-serving";

interface Issuer {
  secret: string;
  host: string;
  lifetimeMs: number;
}

/** Certificates that the elected replica makes, and all replicas share through a Secret. */
export class OwnCertificates extends Reflector<ServingCertificate[]> implements Certificates {
  readonly issuer: Issuer;
  /** The last bundle that this replica gave to the server's callers. */
  published: string | undefined;
  /** They outlive their Secret, so that deleting it fails no request. */
  #known: ServingCertificate[] = [];

  constructor(issuer: Issuer, ports: CachePorts) {
    const scope = { resource: secretsIn(ports.config.namespace), fieldSelector: `metadata.name=${issuer.secret}` };
    super(ports, scope, certificatesIn);
    this.issuer = issuer;
    this.on("change", () => {
      if (this.stored.length > 0) this.#known = this.stored;
    });
  }

  get stored(): ServingCertificate[] {
    return this.get(this.issuer.secret) ?? [];
  }

  unexpired(now: number): ServingCertificate[] {
    return this.#known.filter(({ expiresAt }) => now < expiresAt);
  }

  toServe(now: number): KeyPairPem | undefined {
    return certificateToServe(this.#known, this.issuer.host, now);
  }

  bundle(now: number): { pem: string } | undefined {
    const pem = bundleOf(this.unexpired(now));
    return this.isWatching && pem ? { pem } : undefined;
  }

  onPublished(pem: string | undefined): void {
    this.published = pem;
  }
}

export function certificatesIn(secret: LiveObject | undefined): ServingCertificate[] {
  return jsonIn(secret, "certificates", servingCertificates)?.certificates ?? [];
}

export function bundleOf(certificates: readonly ServingCertificate[]): string {
  return certificates.map(({ certificate }) => certificate).join("");
}
