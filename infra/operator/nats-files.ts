import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { resolve } from "node:path";
import { replaceFile } from "../../clients/files/write-file.ts";
import { createUserSeed, publicKeyOfSeed } from "../../clients/nats/credentials.ts";
import { createAuthority, issueCertificate } from "../../clients/tls/certificates.ts";
import { isKeyPair } from "../../clients/tls/keys.ts";
import { decodeText } from "../../rules/documents/decode.ts";
import { unique } from "../../rules/text/order.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { unitMs } from "../../schemas/time.ts";
import { createPassword } from "../keys/generate.ts";
import { natsAccounts } from "../nats/accounts.ts";
import { natsServerConfig } from "../nats/server-config.ts";
import { layout, publicMode } from "./layout.ts";

const yearMs = 365 * unitMs.d;

/** Each of a list of NATS URLs, as a host and a port. */
export function serversOf(urls: string): { host: string; port: string }[] {
  return urls.split(",").map((text) => {
    const url = URL.canParse(text.trim()) ? new URL(text.trim()) : undefined;
    if (
      url?.protocol !== "tls:" ||
      !/^([\w.-]+|\[.*\])$/.test(url.hostname) ||
      url.username ||
      url.pathname.length > 1
    ) {
      throw new HallpassError("usage", "Give NATS's address as tls://HOST:PORT, and separate several with commas.");
    }
    return { host: url.hostname.replace(/^\[|\]$/g, ""), port: url.port || "4222" };
  });
}

/** Writes a server's configuration and certificate, and the credentials of all but the clusters. */
export async function createNatsFiles(dir: string, urls: string): Promise<void> {
  const path = (name: string) => resolve(dir, name);
  const [{ host = "", port = "" } = {}] = serversOf(urls);
  const authority = await createAuthority("Hallpass NATS authority", 20 * yearMs);
  replaceFile(path(layout.authority), authority.certificate, publicMode);
  replaceFile(path(layout.authorityKey), authority.key);
  await renewServerCertificate(dir, urls, authority.key);

  replaceFile(path(layout.pipelineCredentials), `${createUserSeed()}\n`);
  replaceFile(path(layout.observerCredentials), `${createUserSeed()}\n`);
  replaceFile(path(layout.notifierPassword), createPassword());
  const tls = { certificate: path(layout.serverCertificate), key: path(layout.serverKey) };
  const config = natsServerConfig({ listen: `${listenAddress(host)}:${port}`, storeDir: path("nats/data"), tls });
  replaceFile(path(layout.serverConfig), config, publicMode);
}

/** A server that is reached on loopback listens nowhere else. */
function listenAddress(host: string): string {
  if (host === "::1") return "[::1]";
  if (host === "localhost") return "127.0.0.1";
  return host.startsWith("127.") && isIP(host) ? host : "0.0.0.0";
}

/** Clients trust the authority, so none needs to know. Returns the day on which the new certificate expires. */
export async function renewServerCertificate(dir: string, urls: string, authorityKey: string): Promise<string> {
  const hosts = unique(serversOf(urls).flatMap(({ host }) => (host === "localhost" ? [host, "127.0.0.1"] : host)));
  const authority = { certificate: readFileSync(resolve(dir, layout.authority), "utf8"), key: authorityKey };
  if (!isKeyPair(authority))
    throw new HallpassError("invalid", `That is not the key of ${layout.authority}. Give the ca.key that init wrote.`);
  const { certificate, key } = await issueCertificate(authority, hosts, 2 * yearMs);
  replaceFile(resolve(dir, layout.serverKey), key);
  replaceFile(resolve(dir, layout.serverCertificate), certificate, publicMode);
  return new Date(new X509Certificate(certificate).validTo).toISOString().slice(0, 10);
}

/** The accounts that follow from a configuration. */
export function accountsFor(dir: string, { nats, clusters }: PipelineConfig): string {
  if (!nats.credentials)
    throw new HallpassError("invalid", "nats.credentials is missing. Give the pipeline's NKey seed.");
  const accounts = natsAccounts({
    pipeline: userIn(nats.credentials),
    observer: nats.observer && userIn(nats.observer),
    clusters: clusters.flatMap(({ name, natsUser }) => (natsUser ? { name, nkey: natsUser } : [])),
    notifierPassword: readFileSync(resolve(dir, layout.notifierPassword), "utf8").trim(),
  });
  return `# hallpass cluster writes this file afresh each time. Afterwards, run: nats-server --signal reload\n${accounts}`;
}

function userIn(file: string): string {
  const seed = decodeText(readFileSync(file));
  try {
    return publicKeyOfSeed(seed);
  } catch {
    throw new HallpassError("invalid", `${file} is not an NKey seed. Restore the one that hallpass init wrote.`);
  }
}
