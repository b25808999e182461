// The wrapper's step before `create`. It runs on the host for each container, so it loads little.
// Usage: create.cjs SOCKET RUNTIME-ARGUMENTS...

import { appendFileSync, readFileSync, statSync, writeSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { thisHost } from "../../../clients/files/host-devices.ts";
import { replaceFile } from "../../../clients/files/write-file.ts";
import { applyEdits } from "../../../rules/cdi/apply.ts";
import { parseRuntimeSpec, writeRuntimeSpec } from "../../../rules/cdi/runtime-spec.ts";
import { createRequestIn } from "../../../rules/nodes/create-request.ts";
import { printable } from "../../../rules/text/printable.ts";
import { notGranted } from "../../../rules/workload/device-requests.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { CreateRequest, CreateResponse } from "../../../schemas/messages/runtime-spec.ts";

/** The agent has its own, shorter, timeout for the gateway. */
const timeoutMs = { asking: 30_000, otherwise: 8000 };

const [socketPath = "", ...words] = process.argv.slice(2);

/** The runtimes take `--name VALUE` and `--name=VALUE`, with one hyphen or two. */
function option(...names: string[]): string | undefined {
  const all = words.flatMap((word) => /^(-[^=]+)=(.*)$/s.exec(word)?.slice(1) ?? word);
  const at = all.findLastIndex((word) => word.startsWith("-") && names.includes(word.replace(/^--?/, "")));
  return at < 0 ? undefined : all[at + 1];
}

async function prepare(): Promise<void> {
  const file = join(option("bundle", "b") ?? ".", "config.json");
  const spec = parseRuntimeSpec(readFileSync(file, "utf8"), file);
  const request = createRequestIn(spec, words.at(-1) ?? "");
  if (!request) return;

  const socket = connect(socketPath);
  const response = await ask(socket, request).catch((error: unknown): CreateResponse => {
    if (request.asked.length === 0) return { edits: [] };
    throw notGranted(request.asked, `the node agent does not answer (${messageOf(error)})`);
  });
  if ("refusal" in response) throw new Error(response.refusal);
  if (response.edits.length === 0) return;

  const warnings = applyEdits(spec, response.edits, thisHost);
  // `permissions: none` makes a rule that allows nothing, which runc refuses.
  const { resources } = spec.linux ?? {};
  if (resources?.devices) resources.devices = resources.devices.filter(({ access }) => access !== "");
  replaceFile(file, writeRuntimeSpec(spec), statSync(file).mode);
  await new Promise((resolve) => socket.write(`${JSON.stringify(warnings)}\n`, resolve));
}

function ask(socket: Socket, request: CreateRequest): Promise<CreateResponse> {
  return new Promise<string>((resolve, reject) => {
    const timeout = request.asked.length > 0 ? timeoutMs.asking : timeoutMs.otherwise;
    socket.setTimeout(timeout, () => reject(new Error("it took too long")));
    socket.on("close", () => reject(new Error("it hung up"))).write(`${JSON.stringify(request)}\n`);
    let line = "";
    socket
      .setEncoding("utf8")
      .on("error", reject)
      .on("data", (part) => {
        line += part;
        if (line.endsWith("\n")) resolve(line);
      });
  }).then(JSON.parse);
}

/** containerd shows the last error in the runtime's log, and CRI-O shows standard error. */
function fail(error: unknown): never {
  const [msg, log] = [`hallpass: ${printable(messageOf(error), 2000)}`, option("log")];
  writeSync(2, `${msg}\n`);
  if (log) appendFileSync(log, `${JSON.stringify({ level: "error", msg, time: new Date() })}\n`);
  process.exit(1);
}

prepare().then(() => process.exit(0), fail);
