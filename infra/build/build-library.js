// Builds what the package exports: its module, its types and its JSON Schemas.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

export async function buildLibrary() {
  const entryPoints = ["index.ts", "cdk.ts"];
  await build({
    entryPoints,
    outdir: "dist",
    bundle: true,
    format: "esm",
    platform: "node",
    target: "node20.20",
    packages: "external",
    logLevel: "warning",
  });

  const emit = ["--declaration", "--emitDeclarationOnly", "--noCheck", "--outDir", "dist/types"];
  const settings = ["--ignoreConfig", "--module", "nodenext", "--strict", "--types", "node"];
  execFileSync("node_modules/.bin/tsc", [...entryPoints, ...emit, ...settings], { stdio: "inherit" });

  const { jsonSchemas } = await import(pathToFileURL("dist/index.js").href);
  mkdirSync("dist/schemas", { recursive: true });
  for (const [name, schema] of Object.entries(jsonSchemas())) {
    writeFileSync(`dist/schemas/${name}.json`, `${JSON.stringify(schema, null, 2)}\n`);
  }
}
