import { isDeepStrictEqual } from "node:util";
import { type Controller, defineController } from "../../../clients/control/controller.ts";
import { selfSigned } from "../../../clients/tls/certificates.ts";
import { isRenewalDue } from "../../../rules/certificates/rotation.ts";
import type { Ports } from "../runtime/ports.ts";
import { ownSecret } from "../state/secret-data.ts";
import { type Certificates, expiryOf } from "./certificates.ts";
import { OwnCertificates } from "./own.ts";

/** Renews a server's own certificates, notes when each was first trusted, and drops those that have expired. */
export function certificateController(
  ports: Pick<Ports, "log"> & { certificates: Certificates },
): Controller | undefined {
  const { certificates: own, log } = ports;
  if (!(own instanceof OwnCertificates)) return undefined;
  const { secret, host, lifetimeMs } = own.issuer;
  return defineController({
    name: secret,
    watches: [own],
    resyncMs: 250,
    warning: "cannot renew the serving certificate, and will try again",
    desired(now) {
      if (!own.isWatching) return undefined;
      const kept = own
        .unexpired(now)
        .map((it) => (own.published?.includes(it.certificate) ? { trustedAt: now, ...it } : it));
      return { kept, renewAt: isRenewalDue(kept, host, now) ? now : undefined };
    },
    async apply({ kept, renewAt: madeAt }) {
      const certificates = [...kept];
      if (madeAt !== undefined) {
        // A client finds an authority by its name, so no two may share one.
        const pair = await selfSigned(`${secret}-${madeAt}`, [host], lifetimeMs, madeAt);
        log.info({ host }, "made a serving certificate");
        certificates.push({ ...pair, host, madeAt, expiresAt: expiryOf(pair) });
      }
      if (!isDeepStrictEqual(certificates, own.stored))
        await own.put(ownSecret(secret, { certificates: { version: 1, certificates } }));
    },
  });
}
