import type { BuildModule } from "../../schemas/images/build.ts";
import { isInModule, isPseudoVersion, majorOfPath, semver, variantSuffix } from "./versions.ts";

/** Packages whose purpose is to hold the version of whatever program has them. */
const versionLibraries = ["github.com/prometheus/common/version", "sigs.k8s.io/release-utils/version"];

// `Version` in any other package, such as `api` or `kubernetes`, is likely to be that thing's.
const versionPackage = /\/(?:versions?|build|(?:build|version)_?info)$/;
const generalPackage =
  /\/(?:about|app|cli|commands?|common|config|const(?:ant)?s?|core|globals?|info|internal|meta(?:data)?|pkg|release|settings|utils?|vars)$|\/cmd(?:\/|$)/;

/** Each is held against every dependency, and a node reads whatever a pod runs. */
const maxVariables = 50;

const versionText = /^v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?(?:(-[^\s+]*)|$|[+\s])/;
const preRelease = /^-(?:alpha|beta|rc)\.?\d{0,9}(?:\.\d{1,9}){0,2}(?=$|-)/i;
/** What `git describe` adds after a tag. */
const afterTag = /^(?:-\d+-g[0-9a-f]+)?(?:-dirty)?$/;

/**
 * The main module's version as `-ldflags -X` set it, where that says more than what Go recorded. Programs also stamp
 * the versions of their APIs and dependencies, so only a plain name counts, and only if all that do agree.
 */
export function stampedVersion(flags: string, module: BuildModule, dependencies: BuildModule[]): string | undefined {
  const recorded = semver.valid(module.version);
  if (recorded && !isPseudoVersion(recorded)) return undefined;
  const variables = [...variablesIn(flags)].filter(({ name }) => namesVersion(name, module.path));
  if (variables.length > maxVariables) return undefined;
  const own = variables.filter(({ path }) => path === "main" || ownerOf(path, [module, ...dependencies]) === module);
  // Kubernetes and etcd keep it in another module of their own repository.
  const siblings = dependencies.filter(
    ({ path, version }) => !semver.valid(version) && publisherOf(path) === publisherOf(module.path),
  );
  const [likeliest = []] = [
    own.filter(({ path }) => path === "main" || path === module.path || versionPackage.test(path)),
    own.filter(({ path }) => generalPackage.test(path) || path.endsWith(`/${productOf(module.path)}`)),
    variables.filter(
      ({ path }) => versionLibraries.includes(path) || (versionPackage.test(path) && ownerOf(path, siblings)),
    ),
  ].filter((candidates) => candidates.length > 0);
  const versions = new Set(likeliest.flatMap(({ value }) => versionIn(value) ?? []));
  const [version] = versions;
  if (!version || versions.size > 1 || semver.major(version) < majorOfPath(module.path)) return undefined;
  return recorded && semver.compare(version, recorded) < 0 ? undefined : `v${version}`;
}

/** As the linker, it takes a variable's last value. Go quotes the whole setting if it has a space. */
function* variablesIn(flags: string): Iterable<{ path: string; name: string; value: string }> {
  const text = flags.replace(/^"(.*)"$/, "$1").replace(/\\(.)/g, (_, it: string) => ("nrt".includes(it) ? " " : it));
  const words = [...text.matchAll(/'([^']*)'|"([^"]*)"|\S+/g)].map(([all, single, double]) => single ?? double ?? all);
  const values = new Map<string, string>();
  for (const [at, word] of words.entries()) {
    const setting = /^--?X$/.test(word) ? words[at + 1] : /^--?X=(.*)/.exec(word)?.[1];
    const [, variable, value] = /^([^=]+)=(.*)/.exec(setting ?? "") ?? [];
    if (variable) values.set(variable, value ?? "");
  }
  for (const [variable, value] of values) {
    const dot = variable.lastIndexOf(".");
    yield { path: variable.slice(0, dot), name: variable.slice(dot + 1), value };
  }
}

/** `version`, `gitTag` or `ciliumVersion` in Cilium, and not `goVersion` or `apiVersion`. */
function namesVersion(name: string, modulePath: string): boolean {
  const plain = (text: string) => text.toLowerCase().replace(/[-_]/g, "");
  const usual = /^(?:app|binary|build|git|program|release|sem|semantic)?(?:ver|version|tag|release)(?:number|string)?$/;
  return usual.test(plain(name)) || plain(name) === plain(`${productOf(modulePath)}version`);
}

function productOf(modulePath: string): string {
  return modulePath.replace(/\/v\d+$/, "").replace(/^.*\//, "");
}

function publisherOf(path: string): string | undefined {
  return /^(?:(?:github\.com|gitlab\.com|bitbucket\.org)\/)?[^/]*/.exec(path)?.[0];
}

function ownerOf(path: string, modules: BuildModule[]): BuildModule | undefined {
  const pathOf = (module: BuildModule) => module.replaces ?? module.path;
  return modules.filter((it) => isInModule(path, pathOf(it))).sort((a, b) => pathOf(b).length - pathOf(a).length)[0];
}

/** `0.0.0` is what a build without a version gets. Any unusual suffix may be a commit or a host's name, and is not told. */
function versionIn(value: string): string | undefined {
  const [, major, minor, patch = 0, suffix = ""] = versionText.exec(value.trim()) ?? [];
  const release = [major, minor, patch].map(Number).join(".");
  const stage = afterTag.test(suffix) ? "" : (preRelease.exec(suffix)?.[0].toLowerCase() ?? variantSuffix);
  return release === "0.0.0" ? undefined : (semver.valid(release + stage) ?? undefined);
}
