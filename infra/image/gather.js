// Gathers what the Dockerfile copies into CONTEXT/.image. Usage: node infra/image/gather.js [CONTEXT]
import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { tsImport } from "tsx/esm/api";

const root = fileURLToPath(new URL("../..", import.meta.url));
const target = join(process.argv[2] ?? root, ".image");

/** Only compilers and debuggers read these. */
const unused = /\.(map|[cm]?ts)$/;

/** The folders of what `npm ci --omit=dev` would install on this machine. */
function productionPackages() {
  /** @type {Record<string, { dev?: boolean, devOptional?: boolean, optional?: boolean }>} */
  const packages = JSON.parse(readFileSync(join(root, "package-lock.json"), "utf8")).packages;
  return Object.entries(packages).flatMap(([path, { dev, devOptional, optional }]) =>
    !path || dev || devOptional || (optional && !existsSync(join(root, path))) ? [] : path,
  );
}

/**
 * A package's own node_modules is left out, since the lock file lists those packages too.
 * @param {string} path
 */
function copy(path) {
  const filter = (/** @type {string} */ file) => basename(file) !== "node_modules" && !unused.test(file);
  cpSync(join(root, path), join(target, path), { recursive: true, dereference: true, filter });
}

/** libbpf, and what it loads that a base with only Node may lack. */
async function gatherForTracing() {
  /** @type {typeof import("../build/bpf.ts")} */
  const { prepareTracing } = await tsImport("../build/bpf.ts", import.meta.url);
  const env = await prepareTracing({ progress: console.error });
  const libbpf = join(env.LD_LIBRARY_PATH ?? "", "libbpf.so.1");
  const loaded = execFileSync("ldd", [libbpf], { env: { ...process.env, ...env }, encoding: "utf8" });
  for (const file of [libbpf, ...(loaded.match(/(?<==> )\/\S+\/lib(elf|z|zstd)\.so\S*/g) ?? [])])
    cpSync(file, join(target, "lib", basename(file)), { dereference: true });
}

/** The image's user owns none of the files, so a strict umask here must not shut it out. */
function openToAll() {
  for (const name of ["", ...readdirSync(target, { recursive: true, encoding: "utf8" })]) {
    const path = join(target, name);
    chmodSync(path, statSync(path).mode & 0o100 ? 0o755 : 0o644);
  }
}

if (!existsSync(join(root, "dist", "hallpass.cjs"))) {
  console.error("There is no dist/hallpass.cjs. Build it first: npm run set-up");
  process.exit(2);
}
rmSync(target, { recursive: true, force: true });
await gatherForTracing().catch((error) =>
  console.error(`warning: this image will not be able to trace. ${error.message}`),
);
for (const path of ["package.json", "LICENSE", "dist", ...productionPackages()]) copy(path);
openToAll();
