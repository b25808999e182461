// Bundles what runs on AWS, so that deploying needs no bundler.
import { rmSync } from "node:fs";
import { build } from "esbuild";

export async function buildForAws() {
  rmSync("dist/aws", { recursive: true, force: true });
  await Promise.all(
    ["lambda", "dispatcher"].map((name) =>
      build({
        entryPoints: { index: `functions/hosts/aws/${name}-entry.ts` },
        outdir: `dist/aws/${name}`,
        outExtension: { ".js": ".mjs" },
        bundle: true,
        // A provider's SDK is then loaded only by a function that uses it.
        splitting: true,
        format: "esm",
        platform: "node",
        target: "node24",
        minifyWhitespace: true,
        banner: {
          js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
        },
        logLevel: "warning",
      }),
    ),
  );
}
