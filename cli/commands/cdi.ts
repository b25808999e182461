import { thisHost } from "../../clients/files/host-devices.ts";
import { applyEdits } from "../../rules/cdi/apply.ts";
import { readSpecFile } from "../../rules/cdi/read.ts";
import { DeviceRegistry, type SpecFile } from "../../rules/cdi/registry.ts";
import { parseRuntimeSpec, writeRuntimeSpec } from "../../rules/cdi/runtime-spec.ts";
import { decodeText } from "../../rules/documents/decode.ts";
import { UnreadableFile } from "../../rules/documents/problems.ts";
import type { Warning } from "../../rules/text/warnings.ts";
import { codeOf, HallpassError, messageOf } from "../../schemas/errors.ts";
import { formatBytes, manifestLimits, uploadLimits } from "../../schemas/limits.ts";
import { describeProblems, invalidFile, warningsOf } from "../files/problems.ts";
import { readInputs, readUpTo, shownPath } from "../files/read.ts";
import { note, print, warn, warnOnce } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";

interface ApplyOptions {
  spec: string[];
  device: string[];
}

export async function apply(
  given: string | undefined,
  { spec: paths, device: devices }: ApplyOptions,
): Promise<ExitStatus> {
  // Both options take several values, so the last of them swallows the file.
  const last = [paths, devices].find((words) => words.length > 1 && words.at(-1) === process.argv.at(-1));
  const path = given ?? last?.pop();
  if (path === undefined) throw new HallpassError("usage", "Name the container's config.json, last.");
  const bytes = await readUpTo(path, manifestLimits.bytes);
  if (bytes.length > manifestLimits.bytes)
    throw new HallpassError(
      "invalid",
      `${shownPath(path)}: larger than the limit of ${formatBytes(manifestLimits.bytes)}.`,
    );
  const config = parseRuntimeSpec(textOf(path, bytes), shownPath(path));
  const { layers, faults } = await readLayers(paths);

  try {
    if (faults.length > 0) throw new HallpassError("invalid", faults.join("\n"));
    for (const warning of applyEdits(config, new DeviceRegistry(layers).editsFor(devices), thisHost)) warn(warning);
  } catch (error) {
    if (codeOf(error) !== "invalid") throw error;
    note(messageOf(error));
    return exitStatus.refused;
  }
  print(writeRuntimeSpec(config, 2).trimEnd());
  return exitStatus.success;
}

/** Each folder is a layer, as are the files between two folders. A faulty file in a folder costs only its own devices. */
async function readLayers(paths: string[]): Promise<{ layers: SpecFile[][]; faults: string[] }> {
  const [layers, faults, warnings]: [SpecFile[][], string[], Warning[][]] = [[[]], [], []];
  for (const given of paths) {
    const folder: SpecFile[] = [];
    for await (const { path, bytes, found } of readInputs([given], uploadLimits.bytes)) {
      const { specs, problems } = readSpecFile(bytes);
      (found ? folder : layers.at(-1))?.push({ file: path, specs });
      if (found) warnings.push(warningsOf(path, problems));
      else faults.push(...describeProblems(path, problems));
    }
    if (folder.length > 0) layers.push(folder, []);
  }
  warnOnce(warnings.flat());
  return { layers, faults };
}

function textOf(path: string, bytes: Uint8Array): string {
  try {
    return decodeText(bytes);
  } catch (error) {
    throw error instanceof UnreadableFile ? invalidFile(path, [error.problem]) : error;
  }
}
