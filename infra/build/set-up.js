// What `npm start` and `npm test` do first. It runs before anything is installed, so it is plain JavaScript.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";

const stamp = "node_modules/.hallpass-installed";
const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);

/**
 * @param {string} progress
 * @param {string[]} args
 */
function npm(progress, args) {
  console.error(progress);
  const { status } = spawnSync("npm", args, { stdio: ["ignore", 2, 2] });
  if (status !== 0) {
    console.error(`npm ${args.join(" ")} failed. Its own message is above.`);
    process.exit(2);
  }
}

if (major < 20 || (major === 20 && minor < 20)) {
  console.error(`Hallpass needs Node 20.20 or later, and this is ${process.versions.node}.`);
  process.exit(2);
}

const wanted = createHash("sha256").update(readFileSync("package-lock.json")).digest("hex");
if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== wanted) {
  npm("Installing packages…", ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"]);
  writeFileSync(stamp, wanted);
}
// The tests that need a build make their own, and another after each change in watch mode.
if (!process.argv.includes("--no-build")) npm("Building…", ["run", "--silent", "build"]);
