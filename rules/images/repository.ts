import { parseImage } from "./reference.ts";

/** A repository whose name is safe to put in a URL. */
export interface Repository {
  host: string;
  path: string;
  /** `HOST/PATH` */
  name: string;
}

const component = /^[a-z0-9]+([._-]+[a-z0-9]+)*$/;

/** One spelling for each registry, so that another cannot slip past the keys that are configured for it. */
export function canonicalHost(host: string): string {
  return host
    .toLowerCase()
    .replace(/\.?(:443)?$/, "")
    .replace(/^(index|registry-1)\.docker\.io$/, "docker.io");
}

export function repositoryOf(image: string): Repository | undefined {
  const [written = "", ...components] = parseImage(image).canonical.split("/");
  const [host, path] = [canonicalHost(written), components.join("/")];
  const isValid = image.length <= 512 && components.every((it) => component.test(it));
  return isValid ? { host, path, name: `${host}/${path}` } : undefined;
}

/** The repository of a pattern that spells one out and varies only the tag, such as `^example\.com/agent(:.*)?$`. */
export function repositoryOfPattern(pattern: string): Repository | undefined {
  const [, name] = /^\^((?:[\w.-]|\\[./-]|(?::\d+\\?)?\/)+)(?:\$$|(?:\(\?:|\()?\[?[:@])/.exec(pattern) ?? [];
  const hasBranches = pattern.replace(/\([^()]*\)/g, "").includes("|");
  return name && !hasBranches ? repositoryOf(name.replaceAll("\\", "")) : undefined;
}
