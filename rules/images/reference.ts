export interface ImageReference {
  /** As written: `nginx`, `localhost:5000/team/agent`. */
  repository: string;
  /** With Docker Hub's implied parts: `docker.io/library/nginx`. */
  canonical: string;
  tag: string | undefined;
  /** With its algorithm: `sha256:…`. */
  digest: string | undefined;
}

export function parseImage(reference: string): ImageReference {
  const at = reference.indexOf("@");
  const name = at < 0 ? reference : reference.slice(0, at);
  const colon = name.lastIndexOf(":");
  const hasTag = colon > name.lastIndexOf("/");
  const repository = hasTag ? name.slice(0, colon) : name;
  return {
    repository,
    canonical: canonicalRepository(repository),
    tag: hasTag ? name.slice(colon + 1) : undefined,
    digest: at < 0 ? undefined : reference.slice(at + 1),
  };
}

/** The tag that a runtime will pull. Beside a digest it ignores the tag, which then proves nothing. */
export function pulledTag({ tag, digest }: ImageReference): string | undefined {
  return digest === undefined ? (tag ?? "latest") : undefined;
}

/** Whether a runtime would run the same for both. A digest says what that is, wherever it is pulled from. */
export function isSameImage(one: string, other: string): boolean {
  const [a, b] = [parseImage(one), parseImage(other)];
  return (a.digest ?? b.digest) ? a.digest === b.digest : a.canonical === b.canonical && pulledTag(a) === pulledTag(b);
}

/** An allowlist may list a digest in either letter case, and without its algorithm. */
export function canonicalDigest(listed: string): string {
  return `sha256:${listed.slice(-64).toLowerCase()}`;
}

function canonicalRepository(repository: string): string {
  const slash = repository.indexOf("/");
  const first = repository.slice(0, Math.max(slash, 0));
  const isHost = /[.:A-Z]/.test(first) || first === "localhost";
  if (isHost && first !== "docker.io" && first !== "index.docker.io") return repository;
  const path = isHost ? repository.slice(slash + 1) : repository;
  return `docker.io/${path.includes("/") ? "" : "library/"}${path}`;
}
