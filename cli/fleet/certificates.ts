import { hostOf } from "../../clients/nats/connection.ts";
import { readGreeting } from "../../clients/nats/greeting.ts";
import { type Expiring, natsCertificate } from "../../rules/status/doctor/certificates.ts";
import type { FleetReader } from "./reader.ts";

const timeoutMs = 2000;

/** The certificate of each configured server that shows one. It is for `doctor` to tell of a server that is down. */
export async function readNatsCertificates({ config, connection }: FleetReader): Promise<Expiring[]> {
  const { tls_required, tls_available } = connection.nats.info ?? {};
  if (!tls_required && !tls_available) return [];
  const read = async (address: string) => {
    const { certificate } = (await readGreeting(address, timeoutMs).catch(() => undefined)) ?? {};
    return certificate ? [natsCertificate(address, certificate)] : [];
  };
  return (await Promise.all(config.nats.url.split(",").map((url) => read(hostOf(url.trim()))))).flat();
}
