import { BlockList, isIP, isIPv6 } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { HallpassError } from "../../schemas/errors.ts";

export interface ProxyServer {
  /** It has no password in it, so it may be shown. */
  origin: string;
  /** With the password, for a program that takes a URL. */
  href: string;
  headers: { "Proxy-Authorization"?: string };
}

/** A proxy would reach its own machine at these, and would see the credentials that a metadata server hands out. */
const neverProxied = [
  "localhost",
  "127.0.0.0/8",
  "::1",
  "169.254.0.0/16",
  "fe80::/10",
  "fd00:ec2::/32",
  "fd20:ce::254",
  "metadata.google.internal",
];

export function hasProxy(): boolean {
  return Boolean(variable("HTTPS_PROXY") || variable("HTTP_PROXY"));
}

/** Reads the environment as Go does, so that one setting serves kubectl and cosign too. `proxy-from-env` differs. */
export function proxyFor(url: URL): ProxyServer | undefined {
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const value = variable(name);
  if (!value) return undefined;
  const host = url.hostname.replace(/^\[|[\].]$/g, "");
  const exceptions = [...neverProxied, ...variable("NO_PROXY").toLowerCase().split(",")];
  return exceptions.some((entry) => covers(entry.trim(), host, portOf(url))) ? undefined : parseProxy(name, value);
}

function portOf(url: URL): string {
  return url.port || (url.protocol === "https:" ? "443" : "80");
}

function variable(name: string): string {
  return (process.env[name] || process.env[name.toLowerCase()] || "").trim();
}

function covers(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  const [, name = entry, onlyPort = port] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (onlyPort !== port) return false;
  if (isIP(host)) return isInRange(host, name);
  const domain = name.replace(/^\*(?=\.)|\.$/g, "");
  return host === domain || host.endsWith(domain.startsWith(".") ? domain : `.${domain}`);
}

/** `range` is an address, or one in CIDR notation. Anything else holds nothing. */
function isInRange(address: string, range: string): boolean {
  const [, network = "", bits] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  const width = isIPv6(network) ? 128 : 32;
  const prefix = Number(bits ?? width);
  if (!isIP(network) || prefix > width) return false;
  const list = new BlockList();
  list.addSubnet(network, prefix, familyOf(network));
  return list.check(address, familyOf(address));
}

function familyOf(address: string) {
  return isIPv6(address) ? "ipv6" : "ipv4";
}

/** The value may hold a password, so no error quotes it. */
function parseProxy(name: string, value: string): ProxyServer {
  const text = value.includes("://") ? value : `http://${value}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // After an unescaped `/`, `?` or `#` in a password, the start of the password would pass for the port.
  if (!url || !/^https?:$/.test(url.protocol) || `${url.pathname}${url.search}${url.hash}`.includes("@")) {
    throw new HallpassError(
      "unavailable",
      `${name} is not the address of an HTTP proxy. Write http://HOST:PORT, and percent-encode any password in it.`,
    );
  }
  const hasLogin = Boolean(url.username || url.password);
  const login = Buffer.from(percentDecode(`${url.username}:${url.password}`)).toString("base64");
  return {
    origin: url.origin,
    href: `${url.protocol}//${hasLogin ? `${url.username}:${url.password}@` : ""}${url.hostname}:${portOf(url)}`,
    headers: hasLogin ? { "Proxy-Authorization": `Basic ${login}` } : {},
  };
}
