import "../process/short-run.ts";
import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { bytesOf } from "../../clients/files/file-bytes.ts";
import manifest from "../../package.json" with { type: "json" };
import type { ByteSource } from "../../rules/binaries/bytes.ts";
import type { Program } from "../../rules/binaries/function-set.ts";
import { readFunctions } from "../../rules/binaries/go-functions.ts";
import { readBuild } from "../../rules/binaries/read-build.ts";
import { cycloneDxOf } from "../../rules/inventory/cyclonedx.ts";
import { type BuildAnswer, type BuildQuery, queryBuild } from "../../rules/inventory/query.ts";
import { pluralize, printable } from "../../rules/text/printable.ts";
import { codeOf, messageOf } from "../../schemas/errors.ts";
import type { Build } from "../../schemas/images/build.ts";
import { MiB } from "../../schemas/limits.ts";
import { filesAt, readUpTo, shownPath } from "../files/read.ts";
import { answerAsJson, buildAsJson, describeAnswer, describeModule, nameOfBuild } from "../inventory/describe.ts";
import { isAsked, type QueryOptions, queryFrom, statusFor } from "../inventory/query.ts";
import { note, print, printJson, warn } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";

interface Inspected extends BuildAnswer {
  file: string;
  build: Build | undefined;
  error: string | null;
}

export async function inspect(paths: string[], options: QueryOptions): Promise<ExitStatus> {
  const query = await queryFrom(options);
  const results: Inspected[] = [];
  let others = 0;
  for (const given of paths) {
    const files = given === "-" ? [given] : filesAt(given);
    for (const file of files) {
      const result = await inspectFile(file, query);
      // Most files in a folder are no programs.
      if (result.build || result.error || file === given) results.push(result);
      else others++;
    }
  }
  if (results.length === 0) warn("no Go or Rust program was found");
  else if (others > 0 && isAsked(query))
    warn(
      `passed over ${pluralize(others, "file")}, since only Go and cargo-auditable Rust programs for Linux can be read`,
    );

  if (options.output === "json")
    printJson(results.map((it) => ({ file: it.file, ...buildAsJson(it.build), ...answerAsJson(it), error: it.error })));
  else if (options.output === "cyclonedx") {
    printJson(
      cycloneDxOf(
        results.map((it) => ({
          ...it,
          name: it.build ? nameOfBuild(it.build) : it.file,
          properties: [["file", it.file]],
        })),
        manifest.version,
      ),
    );
  } else for (const result of results) if (!result.error) print(describeResult(result, query).join("\n"));
  for (const { file, error } of results) if (error) note(`hallpass: ${shownPath(file)}: ${error}`);
  return results.some(({ error }) => error) ? exitStatus.trouble : statusFor(query, results, results.length === 0);
}

async function inspectFile(file: string, query: BuildQuery): Promise<Inspected> {
  const nothing = (doubt: string) => ({
    file,
    build: undefined,
    answer: "unknown" as const,
    modules: [],
    advisories: [],
    doubt,
  });
  try {
    const program = await withBytes(file, (bytes) => programIn(bytes, query));
    return program
      ? { file, build: program.build, ...queryBuild(program, query), error: null }
      : { ...nothing("it is no Go or cargo-auditable Rust program for Linux"), error: null };
  } catch (error) {
    return {
      ...nothing("it could not be read"),
      error: codeOf(error) === "invalid" ? `${messageOf(error)}. Fetch or build it again.` : messageOf(error),
    };
  }
}

/** Only advisories ask for the functions, which take far longer to read than the modules. */
async function programIn(bytes: ByteSource, { advisories }: BuildQuery): Promise<Program | undefined> {
  const build = await readBuild(bytes);
  return build && { build, functions: advisories && build.kind === "go" ? await readFunctions(bytes) : undefined };
}

async function withBytes<T>(file: string, use: (bytes: ByteSource) => Promise<T>): Promise<T> {
  if (file === "-") {
    const bytes = await readUpTo(file, 1024 * MiB);
    return use({ size: bytes.length, read: async (offset, length) => bytes.subarray(offset, offset + length) });
  }
  // A named pipe would otherwise wait for a writer.
  const handle = await open(file, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    return await use(bytesOf(handle, (await handle.stat()).size));
  } finally {
    await handle.close();
  }
}

function describeResult(result: Inspected, query: BuildQuery): string[] {
  const { file, build } = result;
  const facts = build
    ? [build.module ? describeModule(build.module) : nameOfBuild(build), build.goVersion ?? build.kind]
    : [];
  const answered = describeAnswer(result);
  const lines = isAsked(query)
    ? answered.length === 0
      ? ["no match"]
      : []
    : (build?.dependencies.map(describeModule) ?? []);
  return [
    `${shownPath(file)}: ${facts.join(", ")}`.trimEnd(),
    ...[...lines, ...answered].map((line) => `  ${printable(line, 1000)}`),
  ];
}
