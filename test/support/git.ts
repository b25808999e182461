import { execFileSync, spawn } from "node:child_process";
import { chmodSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname } from "node:path";
import { buffer } from "node:stream/consumers";
import { onTestFinished, vi } from "vitest";
import { GitBucket } from "../../clients/buckets/git.ts";
import { onPath } from "../../infra/programs/installers.ts";
import { gitSettings } from "../../schemas/config/git.ts";
import { serve } from "./http.ts";
import { Scratch } from "./scratch.ts";

const author = { NAME: "Test", EMAIL: "test@example.com" };
const env = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: "1",
  ...Object.fromEntries(
    ["AUTHOR", "COMMITTER"].flatMap((role) => Object.entries(author).map(([name, it]) => [`GIT_${role}_${name}`, it])),
  ),
};

/**
 * A real repository, which `git http-backend` serves on loopback. Set `intercept` to answer a request in its place, or
 * to hold it up.
 */
export async function startRepository(cleanUp = onTestFinished, ...initOptions: string[]) {
  const scratch = new Scratch();
  cleanUp(() => scratch.remove());
  const folder = scratch.path("repo");
  const git = (...args: string[]) =>
    String(execFileSync("git", ["-C", folder, ...args], { env, stdio: "pipe" })).trim();
  mkdirSync(folder);
  git("init", "--initial-branch=main", ...initOptions);

  const server = await serve(
    async (call) => (await repository.intercept?.(call)) ?? backend(scratch.root, call),
    cleanUp,
  );
  const repository = {
    ...server,
    url: `${server.url}/repo`,
    scratch,
    folder,
    git,
    intercept: undefined,
    /** Returns the commit's id. `null` deletes a file, and `{ link }` makes a link. */
    commit(files: Record<string, string | Buffer | null | { link: string }> = {}) {
      for (const [path, content] of Object.entries(files)) {
        const file = `${folder}/${path}`;
        rmSync(file, { force: true, recursive: true });
        if (content === null) continue;
        mkdirSync(dirname(file), { recursive: true });
        if (typeof content === "object" && "link" in content) symlinkSync(content.link, file);
        else scratch.write(`repo/${path}`, content);
      }
      git("add", "--all");
      git("commit", "--quiet", "--allow-empty", "--message=Change");
      return git("rev-parse", "HEAD");
    },
    /** How often a client has sent a command: `ls-refs` or `fetch`. */
    count: (command: string) => server.seen.filter(({ body }) => body.includes(`command=${command}`)).length,
    /** One worker's view of it. */
    open(settings = {}, clock?) {
      const bucket = new GitBucket(gitSettings.parse({ url: repository.url, ...settings }), clock);
      cleanUp(() => bucket.close());
      return bucket;
    },
  };
  return repository;
}

async function backend(root: string, { method, url, headers, body }) {
  const child = spawn("git", ["http-backend"], {
    stdio: ["pipe", "pipe", "ignore"],
    env: {
      ...env,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROTOCOL: headers["git-protocol"],
      REQUEST_METHOD: method,
      PATH_INFO: url.pathname,
      QUERY_STRING: url.search.slice(1),
      CONTENT_TYPE: headers["content-type"],
      HTTP_CONTENT_ENCODING: headers["content-encoding"],
    },
  });
  child.stdin.on("error", () => undefined).end(body);
  const reply = await buffer(child.stdout);
  const end = reply.indexOf("\r\n\r\n");
  const lines = reply.toString("utf8", 0, end).split("\r\n");
  const { Status = "200", ...rest } = Object.fromEntries(lines.map((line) => line.split(": ")));
  return [Number.parseInt(Status, 10), reply.subarray(end + 4), rest];
}

export async function textIn(bucket, path: string) {
  const file = await bucket.read(path, 1000);
  return file && String(file.bytes);
}

export const pathsIn = async (bucket) => [...(await bucket.list()).keys()];
export const commitOf = async (bucket, path: string) => (await bucket.read(path, 0))?.versionId;

/** Puts a script first on PATH, until the test ends. `$REAL` in it is the program that it hides. */
export function standIn(scratch: Scratch, program: string, script: string) {
  const file = scratch.write(`bin/${program}`, `#!/bin/sh\nREAL='${onPath(program)}'\n${script}\n`);
  chmodSync(file, 0o755);
  vi.stubEnv("PATH", `${dirname(file)}:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** Returns what gives the command line of each git that the product has run since. */
export function watchGit(scratch: Scratch) {
  const log = scratch.write("commands", "");
  standIn(scratch, "git", `echo "$*" >> '${log}'; exec "$REAL" "$@"`);
  return () => readFileSync(log, "utf8").trim().split("\n");
}
