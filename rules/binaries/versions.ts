// The whole library takes longer to load than a program takes to read.
import compare from "semver/functions/compare.js";
import major from "semver/functions/major.js";
import valid from "semver/functions/valid.js";
import type { Build, BuildModule } from "../../schemas/images/build.ts";

export const semver = { compare, major, valid };

/** Go's standard library, as OSV names it. */
export const stdlib = "stdlib";

/** Stands for a flag's suffix such as `-next` or `-eks.1`, which may mean a build from before that release or from after it. */
export const variantSuffix = "-variant";

/** A version that can be put in order. It also reads `0.23` and `go1.21rc2 X:boringcrypto`, and nothing from `(devel)`. */
export function orderable(text: string | null): string | undefined {
  const [, major, minor = 0, patch = 0, stage, count] =
    /^(?:go|v)?(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:(beta|rc)(\d+))?(?:[ -]X:.*| .*)?$/.exec(text ?? "") ?? [];
  return semver.valid(major ? `${major}.${minor}.${patch}${stage ? `-${stage}.${count}` : ""}` : text) ?? undefined;
}

/** All that a build is made of, with the standard library first. */
export function modulesOf({ goVersion, module, dependencies }: Build): BuildModule[] {
  return [...(goVersion ? [{ path: stdlib, version: goVersion }] : []), ...(module ? [module] : []), ...dependencies];
}

/** `vN.0.0-TIME-HASH`. Of a program's own module it says that Go found no tag, and not that the code is old. */
export function isUntagged(version: string): boolean {
  return /^v?\d+\.0\.0-\d{14}-[0-9a-f]{12}(?:\+.*)?$/.test(version);
}

/** Go makes one up for a commit that has no tag of its own. */
export function isPseudoVersion(version: string): boolean {
  return /[-.]\d{14}-[0-9a-f]{12}(?:\+.*)?$/.test(version);
}

/** The major version that a module's path asks for, where it asks for 2 or more. */
export function majorOfPath(path: string): number {
  return Number(/[/.]v(\d+)$/.exec(path)?.[1] ?? 0);
}

/** Whether an import path is this module's, or below it. */
export function isInModule(importPath: string, modulePath: string): boolean {
  return `${importPath}/`.startsWith(`${modulePath}/`);
}
