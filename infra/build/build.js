// Builds the command and the library into dist/.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";
import { tsImport } from "tsx/esm/api";
import { buildForAws } from "./build-aws.js";
import { buildLibrary } from "./build-library.js";

/** Loading most of these file by file would slow `check`. A default export, as p-map has, does not survive a `require`. */
const bundled = ["commander", "fastest-levenshtein", "js-yaml", "p-limit", "p-map", "re2js", "zod"];
const { dependencies, optionalDependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const command = "dist/hallpass.cjs";
const kubeconfigReader = "@kubernetes/client-node/dist/config.js";

/** One script, in which a subcommand's modules still run only when it does. Returns its name. */
async function bundleCommand() {
  const { metafile } = await build({
    entryPoints: ["cli/main.ts"],
    entryNames: "cli-[hash]",
    outdir: "dist",
    metafile: true,
    bundle: true,
    format: "cjs",
    platform: "node",
    target: "node20.20",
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
    logLevel: "warning",
  });
  return basename(Object.keys(metafile.outputs)[0] ?? "");
}

/** As it comes, it loads a class for every resource: 55 MB and half a second in each process that asks an API server. */
async function bundleKubeconfigReader() {
  const contents = `export { createConfiguration } from "./configuration.js";
    export { ServerConfiguration } from "./servers.js";`;
  await build({
    entryPoints: [kubeconfigReader],
    outfile: "dist/kubeconfig.cjs",
    bundle: true,
    platform: "node",
    target: "node20.20",
    plugins: [
      { name: "no models", setup: ({ onLoad }) => onLoad({ filter: /gen[\\/]index\.js$/ }, () => ({ contents })) },
    ],
    logLevel: "warning",
  });
}

/** @param {string} bundle */
function writeLauncher(bundle) {
  const text = readFileSync("infra/build/launcher.cjs", "utf8").replace("BUNDLE_NAME", bundle);
  writeFileSync(`${command}.new`, text, { mode: 0o755 });
  renameSync(`${command}.new`, command);
}

/** V8 compiles a function when it is first called, so the cache is taken at the end of a real run. */
function writeCodeCache() {
  const save = `const { script, cache } = require("./${command}");
    process.on("exit", () => require("node:fs").writeFileSync(cache, script.createCachedData()));`;
  const example = "examples/log-shipper";
  const { status, stderr } = spawnSync(process.execPath, ["-e", save, "check", example, "--allowlist", example]);
  if (status !== 1) throw new Error(`The built command does not work: ${stderr}`);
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
  await build({
    entryPoints: ["agents/node/wrapper/create.ts"],
    outfile: "dist/create.cjs",
    bundle: true,
    platform: "node",
    target: "node20.20",
    logLevel: "warning",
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

const [bundle] = await Promise.all([bundleCommand(), bundleKubeconfigReader()]);
writeLauncher(bundle);
writeCodeCache();
for (const name of readdirSync("dist")) if (name.startsWith("cli-") && !name.startsWith(bundle)) rmSync(`dist/${name}`);
await Promise.all([buildLibrary(), buildForAws(), buildForTracing(), buildWrapper(), buildPage()]);
