import { runToEnd } from "../../../infra/processes/run.ts";
import { installedProgram } from "../../../infra/programs/programs.ts";
import { Scratch } from "../scratch.ts";

/** What `kubectl apply` would send. `annotate --local` reads files the same way, past errors too, and needs no server. */
export async function sentByKubectl(args: string[], input?: string | Uint8Array) {
  const env = { ...process.env, KUBECONFIG: "/dev/null" };
  const command = ["annotate", "--local", ...args, "probe=", "-o", 'jsonpath={@}{"\\n"}'];
  const { stdout } = await runToEnd(installedProgram("kubectl"), command, { env, input });
  return stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

/** The same for each of many files, in one run. kubectl decodes each file afresh, and a marker tells where one ends. */
export async function sentFromEach(files: readonly Uint8Array[]) {
  const scratch = new Scratch();
  try {
    const marker = scratch.write("marker.json", '{"apiVersion": "v1", "kind": "EndOfFile"}');
    const paths = files.flatMap((file, position) => [scratch.write(`${position}.yaml`, file), marker]);
    const sent = [[]];
    for (const object of await sentByKubectl(paths.flatMap((path) => ["-f", path]))) {
      if (object.kind === "EndOfFile") sent.push([]);
      else sent.at(-1).push(object);
    }
    if (sent.length !== files.length + 1)
      throw new Error(`kubectl stopped in: ${JSON.stringify(String(files[sent.length - 1]))}`);
    return sent.slice(0, -1);
  } finally {
    scratch.remove();
  }
}
