#!/usr/bin/env node
// The built command. Compiling the bundle would take a third of a `check`, so it starts from V8's code cache.
const { existsSync, readFileSync } = require("node:fs");
const { join } = require("node:path");
const { pathToFileURL } = require("node:url");
const { Script } = require("node:vm");

// The build fills the name in. It holds a hash, since V8 tells a stale cache only by the source's length.
const filename = join(__dirname, "BUNDLE_NAME");
const cacheFor = (/** @type {string} */ command) => `${filename}.${encodeURIComponent(command)}.cache`;
// Each offline command has a cache of what it runs. The rest share much of that with `check`.
const cache = [process.argv[2] ?? "", "check"].map(cacheFor).find(existsSync);

// The build leaves only ASCII in the script. V8 ignores a cache that another version made.
const script = new Script(readFileSync(filename, "latin1"), {
  filename,
  cachedData: cache ? readFileSync(cache) : undefined,
});
script.runInThisContext()(require, pathToFileURL(filename).href);

module.exports = { script, cacheFor };
