// Bundles the command into dist/, a chunk for each subcommand.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { build } from "esbuild";

/** Loading these file by file would be most of the time that `check` takes. */
const bundled = ["commander", "fastest-levenshtein", "js-yaml", "re2js", "zod"];
const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));

const { metafile } = await build({
  metafile: true,
  entryPoints: { hallpass: "cli/main.ts" },
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.20",
  external: Object.keys(dependencies).filter((name) => !bundled.includes(name)),
  // commander is CommonJS, and requires Node's own modules.
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
  logLevel: "warning",
});

// Old chunks go last, so that a stack which is running from dist/ keeps the ones that have not changed.
for (const name of readdirSync("dist"))
  if (!(`dist/${name}` in metafile.outputs)) rmSync(`dist/${name}`, { recursive: true });
