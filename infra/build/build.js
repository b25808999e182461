// Builds the command and the library into dist/.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { tsImport } from "tsx/esm/api";

/** Loading most of these file by file would slow the offline commands. A default export, as p-map has, does not survive a `require`. */
const bundled = [
  ...["commander", "fastest-levenshtein", "js-yaml", "lru-cache", "p-limit", "p-map", "re2js", "yaml", "yauzl", "zod"],
  ...["bundle", "core", "protobuf-specs", "verify"].map((name) => `@sigstore/${name}`),
];
const { dependencies, optionalDependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const command = "dist/hallpass.cjs";
const kubeconfigReader = "@kubernetes/client-node/dist/config.js";

/** @type {import("esbuild").BuildOptions} */
const forNode = { bundle: true, platform: "node", target: "node20.20", logLevel: "warning" };

/** One script, in which a subcommand's modules still run only when it does. Returns its name. */
async function bundleCommand() {
  const { metafile } = await build({
    ...forNode,
    entryPoints: ["cli/main.ts"],
    entryNames: "cli-[hash]",
    outdir: "dist",
    metafile: true,
    format: "cjs",
    // Every run reads all of it. Names stay, and lines stay short, for a stack trace.
    minifyWhitespace: true,
    lineLimit: 200,
    supported: { "dynamic-import": false },
    external: Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies }).filter(
      (name) => !bundled.includes(name),
    ),
    plugins: [
      {
        name: "kubeconfig",
        setup: ({ onResolve }) =>
          onResolve({ filter: new RegExp(`^${kubeconfigReader}$`) }, () => ({
            path: "./kubeconfig.cjs",
            external: true,
          })),
      },
    ],
    define: { "import.meta.url": "bundleUrl" },
    banner: { js: '(function (require, bundleUrl) { "use strict";' },
    footer: { js: "})" },
  });
  const [file = ""] = Object.keys(metafile.outputs);
  // esbuild escapes all but comments and regular expressions. One such character would have V8 decode the whole script
  // at each start, and hold it in two bytes for each.
  const escaped = (/** @type {string} */ it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`;
  writeFileSync(file, readFileSync(file, "utf8").replace(/[\u0080-\uffff]/g, escaped));
  return basename(file);
}

/** As it comes, it loads a class for every resource: 55 MB and half a second in each process that asks an API server. */
async function bundleKubeconfigReader() {
  const contents = `export { createConfiguration } from "./configuration.js";
    export { ServerConfiguration } from "./servers.js";`;
  await build({
    ...forNode,
    entryPoints: [kubeconfigReader],
    outfile: "dist/kubeconfig.cjs",
    plugins: [
      { name: "no models", setup: ({ onLoad }) => onLoad({ filter: /gen[\\/]index\.js$/ }, () => ({ contents })) },
    ],
  });
}

/** @param {string} bundle */
function writeLauncher(bundle) {
  const text = readFileSync("infra/build/launcher.cjs", "utf8").replace("BUNDLE_NAME", bundle);
  writeFileSync(`${command}.new`, text, { mode: 0o755 });
  renameSync(`${command}.new`, command);
}

/** V8 compiles a function when it is first called, so each offline command's cache is taken at the end of a real run. */
function writeCodeCaches() {
  const example = "examples/log-shipper";
  const [allowlist, manifest] = [`${example}/allowlist.yaml`, `${example}/daemonset-sys-module.yaml`];
  const run = (/** @type {number} */ expected, /** @type {string[]} */ args, input = "") => {
    // Node would take `inspect` among its own arguments for its debugger.
    const save = `process.argv.push(...${JSON.stringify(args)});
      const { script, cacheFor } = require("./${command}");
      process.on("exit", () => require("node:fs").writeFileSync(cacheFor("${args[0]}"), script.createCachedData()));`;
    const { status, stdout, stderr } = spawnSync(process.execPath, ["-e", save], { input, encoding: "utf8" });
    if (status !== expected) throw new Error(`The built command does not work: ${stderr}`);
    return stdout;
  };
  const widened = run(0, ["generate", manifest, "--update", allowlist, "--allow-wider"]);
  run(1, ["diff", allowlist, "-"], widened);
  // With an image pattern, as vendors' files have.
  run(0, ["verify", "-"], readFileSync(allowlist, "utf8").replace(/ image: .*/, " image: ^example.com/team/.*$"));
  const advisory = { id: "A-1", affected: [{ package: { ecosystem: "Go", name: "stdlib" }, versions: ["1.0.0"] }] };
  run(3, ["inspect", allowlist, "--advisories", "-"], JSON.stringify(advisory));
  // Last, or the others would start from its cache and carry all of that too.
  run(1, ["check", example, "--allowlist", example]);
}

/** With `--all`, as for a package or an image, it fetches clang if it must. Otherwise a machine without it does without tracing. */
async function buildForTracing() {
  /** @type {typeof import("./bpf.ts")} */
  const { compilePrograms, prepareTracing } = await tsImport("./bpf.ts", import.meta.url);
  if (process.argv.includes("--all")) await prepareTracing({ progress: console.error });
  else await compilePrograms();
}

/** The wrapper's step runs on hosts that have no packages, so it is one file. */
async function buildWrapper() {
  await build({ ...forNode, entryPoints: ["agents/node/wrapper/create.ts"], outfile: "dist/create.cjs" });
}

/** What the GitHub Action and the GitLab job run. In `dist/`, it is in both the package and the image. */
async function buildForPullRequests() {
  await build({
    ...forNode,
    entryPoints: ["infra/ci/main.ts"],
    outfile: "dist/pull-request.js",
    format: "esm",
    external: Object.keys(dependencies).filter((name) => !bundled.includes(name)),
  });
}

/** The page has no outside assets, so its library is bundled. */
async function buildPage() {
  await build({
    entryPoints: ["main.tsx", "index.html", "icon.svg"].map((name) => `cli/ui/page/${name}`),
    outdir: "dist/ui",
    bundle: true,
    minify: true,
    format: "esm",
    target: ["chrome123", "firefox120", "safari17.5"],
    loader: { ".html": "copy", ".svg": "copy" },
    logLevel: "warning",
  });
}

/** Bundles what runs on AWS, so that deploying needs no bundler. */
async function buildForAws() {
  rmSync("dist/aws", { recursive: true, force: true });
  await Promise.all(
    ["lambda", "dispatcher"].map((name) =>
      build({
        ...forNode,
        entryPoints: { index: `functions/hosts/aws/${name}-entry.ts` },
        outdir: `dist/aws/${name}`,
        outExtension: { ".js": ".mjs" },
        // A provider's SDK is then loaded only by a function that uses it.
        splitting: true,
        format: "esm",
        target: "node24",
        minifyWhitespace: true,
        banner: {
          js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
        },
      }),
    ),
  );
}

/** Builds what the package exports: its module, its types and its JSON Schemas. */
async function buildLibrary() {
  const entryPoints = ["index.ts", "cdk.ts"];
  await build({ ...forNode, entryPoints, outdir: "dist", format: "esm", packages: "external" });

  const emit = ["--declaration", "--emitDeclarationOnly", "--noCheck", "--outDir", "dist/types"];
  const settings = ["--ignoreConfig", "--module", "nodenext", "--strict", "--types", "node"];
  execFileSync("node_modules/.bin/tsc", [...entryPoints, ...emit, ...settings], { stdio: "inherit" });

  const { jsonSchemas } = await import(pathToFileURL("dist/index.js").href);
  mkdirSync("dist/schemas", { recursive: true });
  for (const [name, schema] of Object.entries(jsonSchemas())) {
    writeFileSync(`dist/schemas/${name}.json`, `${JSON.stringify(schema, null, 2)}\n`);
  }
}

const [bundle] = await Promise.all([bundleCommand(), bundleKubeconfigReader()]);
writeLauncher(bundle);
writeCodeCaches();
for (const name of readdirSync("dist")) if (name.startsWith("cli-") && !name.startsWith(bundle)) rmSync(`dist/${name}`);
await Promise.all([
  buildLibrary(),
  buildForAws(),
  buildForTracing(),
  buildWrapper(),
  buildForPullRequests(),
  buildPage(),
]);
