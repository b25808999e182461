import { gaps, hasHost, type Outline, type Outlines } from "./outlines.ts";

/** What one outline seems to admit. */
export interface NamedOwner {
  outline: string;
  /** RE2 patterns for the references of that host and owner. */
  references: string[];
  /** Why it names no owner, though it spells one. */
  accident?: "alternation" | "optional host";
  /** A part that it leaves open, and that anyone can register. */
  open?: "account" | "owner";
}

const dockerHub = /^(index\.)?docker\.io$/;
const officialImages = "[^/]*";

/** Registries whose first label is a customer's account. */
const accountHost = /^[^.]*(?=(\..*)?\.(azurecr\.io|jfrog\.io|amazonaws\.com(\.cn)?|on\.aws)$)/;
/** Registries on which anyone can register an owner. */
const publicHost =
  /^((index\.|registry-1\.)?docker\.io|ghcr\.io|quay\.io|((asia|eu|us|[*#])\.)?gcr\.io|public\.ecr\.aws|registry\.gitlab\.com|.*\.(pkg\.dev|ocir\.io))(:|$)/;
const gap = /[*#%]/;
/** The part of a host that someone registers: two labels, or three under the likes of `co.uk`. */
const registeredDomain = /[^.]*(\.(ac|com?|edu|gov|net|org)(?=\.[a-z]{2}$))?(\.[^.]*)?$/;

/** The hosts and owners that a pattern seems to name. */
export function namedOwners({ all, afterHost }: Outlines): NamedOwner[] {
  const texts = all.map(({ text }) => text);
  const namesDockerHub = texts.some((it) => dockerHub.test(partsOf(it).host ?? ""));
  const hostsWithOwner = new Set(
    texts.map(partsOf).flatMap(({ host, owner, name }) => (isOpen(owner ?? beforeWildcard(name)) ? [] : host)),
  );

  return all.map(({ text, first, isUnanchored }: Outline): NamedOwner => {
    if (!hasHost(text) && !namesDockerHub) {
      if (isUnanchored) return { outline: text, references: [], accident: "alternation" };
      if (afterHost.has(first)) return { outline: text, references: [], accident: "optional host" };
    }
    const { host, owner, name } = partsOf(text);
    const references =
      host === undefined ? onDockerHub(owner, name) : onHost(host, owner, name, hostsWithOwner.has(host));
    return { outline: text, references, open: openPart(host, owner, name) };
  });
}

function openPart(host: string | undefined, owner: string | undefined, name: string): NamedOwner["open"] {
  if (gap.test(accountHost.exec(host ?? "")?.[0] ?? "")) return "account";
  if (host === undefined)
    return owner && !isOpen(owner) && !owner.includes(gaps.anything) && gap.test(owner) ? "owner" : undefined;
  return publicHost.test(host) && gap.test(owner ?? name) ? "owner" : undefined;
}

/** `name` is a last part that no slash ends. It is a repository, or the start of an owner or a host. */
function partsOf(text: string): { host?: string; owner?: string; name: string } {
  const parts = text.replaceAll(gaps.dot, ".").split("/");
  const host = hasHost(text) ? parts.shift() : undefined;
  const name = (parts.pop() ?? "").replace(/:$/, "");
  return { host, owner: parts[0], name };
}

function beforeWildcard(name: string): string {
  return name.slice(0, Math.max(name.indexOf(gaps.anything), 0));
}

function isOpen(part: string): boolean {
  return !/[a-z0-9]/i.test(part);
}

function onDockerHub(owner: string | undefined, name: string): string[] {
  if (owner !== undefined) return isOpen(owner) ? [] : [`${literally(owner)}/.*`];
  const [, stem] = /^([^*]*[^*.:])\.?\*/.exec(name) ?? [];
  if (!stem) return [officialImages];
  return [officialImages, `${hasHost(`${stem}/`) ? hostPattern(stem) : literally(stem)}/.*`];
}

/** A private host with no owner after it seems to admit any, unless another way through the pattern names one there. */
function onHost(host: string, owner: string | undefined, name: string, hasOwnerElsewhere: boolean): string[] {
  const start = `${hostPattern(host)}/`;
  const isPublic = publicHost.test(host);
  const anyOwner = hasOwnerElsewhere || isPublic ? [] : [`${start}.*`];
  const below = (it: string) => [`${start}${isPublic ? literally(it) : ownerPattern(it)}/.*`];
  if (owner !== undefined) return isOpen(owner) ? anyOwner : below(owner);
  if (!name.includes(gaps.anything)) return [`${start}[^/]*`];
  return [`${start}[^/]*`, ...(name.startsWith(gaps.anything) ? anyOwner : below(name))];
}

/** A gap within a domain that its author owns is as wide as it looks. One in the domain itself is passed over. */
function hostPattern(host: string): string {
  const [name = "", port] = host.split(":");
  const ports = port === undefined ? "" : `(?::${port.replace(/[*#%].*/, "[0-9]*").replaceAll(".", "\\.")})?`;
  if (/^[0-9][0-9.%]*$/.test(name)) return asPattern(name, "[0-9]*") + ports;
  const trimmed = name.replace(accountHost, withoutGaps).replace(/\.?\*$/, "");
  const at = trimmed.search(registeredDomain);
  const [subdomain, domain] = [trimmed.slice(0, at), trimmed.slice(at)];
  const isInternal = !domain.includes(".") && !isOpen(domain);
  const spelled =
    asPattern(subdomain, "[^/]*") + asPattern(isInternal ? domain.replace(/[*#]/g, "") : withoutGaps(domain), "[0-9]*");
  const below = /^[*#]/.test(domain) ? "(?:[^/]*\\.)?" : "";
  // In a single label, a capital letter is all that makes it a host.
  return isInternal && port === undefined && domain !== "localhost" ? spelled : `(?i:${below}${spelled})${ports}`;
}

/** `team-[a-z]+` and `team[0-9]` plainly name a family of owners. `team.*` and `team[a-z]*` seem to name one. */
function ownerPattern(owner: string): string {
  const meant = owner.replace(/\*|(?<=[a-z0-9])#|#(?=[a-z0-9])/g, "");
  return asPattern(meant, "[a-z0-9_-]*");
}

function literally(text: string): string {
  return asPattern(text, "");
}

function withoutGaps(text: string): string {
  return text.replace(/[*#%]/g, "");
}

function asPattern(text: string, inGaps: string): string {
  return text.replace(/[.*#%]/g, (it) => (it === "." ? "\\." : inGaps));
}
