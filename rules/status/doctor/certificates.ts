import { X509Certificate } from "node:crypto";
import type { FleetStatus } from "../../../schemas/output/status.ts";
import { isoTime, toTheSecond, unitMs } from "../../../schemas/time.ts";
import { fault, ok, skipped, span, type Verdict, warning, worstOf } from "./verdict.ts";

/** A certificate, or a credential that expires. */
export interface Expiring {
  /** Such as "The webhook's certificate". */
  name: string;
  notBefore?: number;
  notAfter: number;
  remedy: string;
}

export function validityOf({ validFrom, validTo }: X509Certificate): { notBefore: number; notAfter: number } {
  return { notBefore: Date.parse(validFrom), notAfter: Date.parse(validTo) };
}

export function natsCertificate(address: string, certificate: X509Certificate): Expiring {
  const remedy = "Run hallpass keys renew-tls, give NATS the new server.crt and server.key, and reload it.";
  return { name: `The certificate of NATS at ${address}`, ...validityOf(certificate), remedy };
}

/** Those that need attention, as `status` shows them. */
export function nearTheirEnd(items: Expiring[], now: number): FleetStatus["certificates"] {
  return items.flatMap((item) => {
    const { message, remedy } = judgeOne(item, now);
    return remedy === null ? [] : { expiresAt: isoTime(item.notAfter), message: `${message} ${remedy}` };
  });
}

/** The certificate of a PEM bundle that lasts longest, or of those in it that issued `leaf`, if any did. */
export function longestLived(bundle: string, leaf?: X509Certificate): X509Certificate | undefined {
  const all = (bundle.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? []).flatMap(readOrSkip);
  const issuers = all.filter((it) => leaf?.checkIssued(it));
  return (issuers.length > 0 ? issuers : all).sort((a, b) => Date.parse(b.validTo) - Date.parse(a.validTo))[0];
}

function readOrSkip(pem: string): X509Certificate[] {
  try {
    return [new X509Certificate(pem)];
  } catch {
    return [];
  }
}

export function judgeExpiry({ items, now }: { items: Expiring[]; now: number }): Verdict {
  const soonestFirst = items.toSorted((a, b) => a.notAfter - b.notAfter);
  return worstOf(
    soonestFirst.map((it) => judgeOne(it, now)),
    skipped("No certificate is in use."),
  );
}

/** A short-lived certificate is meant to be near its end, so the notice shrinks with its life. */
function judgeOne({ name, notBefore, notAfter, remedy }: Expiring, now: number): Verdict {
  const leftMs = notAfter - now;
  if (leftMs <= 0) return fault(`${name} expired at ${toTheSecond(notAfter)}.`, remedy);
  if (notBefore !== undefined && now < notBefore)
    return fault(
      `${name} is not valid until ${toTheSecond(notBefore)}.`,
      "Check the clocks, here and where it was made.",
    );
  const message = `${name} expires in ${span(leftMs)}, at ${toTheSecond(notAfter)}.`;
  if (notBefore === undefined) return leftMs < 7 * unitMs.d ? warning(message, remedy) : ok(message);
  const lifeMs = notAfter - notBefore;
  if (leftMs < Math.min(7 * unitMs.d, lifeMs / 10)) return fault(message, remedy);
  return leftMs < Math.min(30 * unitMs.d, lifeMs / 5) ? warning(message, remedy) : ok(message);
}
