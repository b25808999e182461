import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import * as z from "zod";
import { replaceFile } from "../../../clients/files/write-file.ts";
import { valueAt } from "../../../rules/documents/values.ts";
import { shellWord } from "../../../rules/text/shell.ts";

interface Installation {
  /** Where the files go. The runtime must find them at the same path. */
  folder: string;
  /** The real runtime: a path, or a name on the caller's PATH. */
  runtime: string;
  socket: string;
  /** The built `create.ts`. */
  step: string;
}

/** Writes the wrapper and a Node of its own, so that the host needs only a shell. Returns the wrapper's path. */
export function installWrapper({ folder, runtime, socket, step }: Installation): string {
  mkdirSync(folder, { recursive: true, mode: 0o755 });
  const node = copyNode(join(folder, `node-${process.versions.node}`));
  const create = replaceFile(join(folder, "create.cjs"), readFileSync(step), 0o644);
  const script = `#!/bin/sh
# Hallpass's runtime wrapper. The node agent writes it again each time that it starts.
is_value=
for word; do
  if [ -n "$is_value" ]; then is_value=; continue; fi
  case $word in
    --root | --log | --log-format | --log-level | --criu | --rootless | --cgroup-manager) is_value=yes ;;
    -*) ;;
    create)
      env -i ${node} ${shellWord(create)} ${shellWord(socket)} "$@" </dev/null >/dev/null || exit
      break ;;
    *) break ;;
  esac
done
exec ${shellWord(runtime)} "$@"
`;
  const wrapper = replaceFile(join(folder, "hallpass-runtime"), script, 0o755);
  for (const name of readdirSync(folder))
    if (/^node-[\d.]+$/.test(name) && name !== `node-${process.versions.node}`)
      rmSync(join(folder, name), { recursive: true });
  return wrapper;
}

/** Copies this very program, with its libraries and its loader, and returns the command that runs the copy. */
function copyNode(folder: string): string {
  const loaded = z.array(z.string()).parse(valueAt(process.report.getReport(), ["sharedObjects"]));
  const libraries = loaded.filter((path) => path.startsWith("/"));
  const loader = libraries.find((path) => /^ld-/.test(basename(path)));
  mkdirSync(folder, { recursive: true, mode: 0o755 });
  const copy = (from: string, name = basename(from)) => {
    const to = join(folder, name);
    if (existsSync(to) && readFileSync(to).equals(readFileSync(from))) return to;
    copyFileSync(from, `${to}.new`);
    renameSync(`${to}.new`, to);
    return to;
  };
  for (const library of libraries) copy(library);
  const program = shellWord(copy(process.execPath, "node"));
  return loader ? `${shellWord(copy(loader))} --library-path ${shellWord(folder)} ${program}` : program;
}
