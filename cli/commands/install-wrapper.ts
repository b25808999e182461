import { basename, join, resolve } from "node:path";
import { installWrapper } from "../../agents/node/wrapper/install.ts";
import { packageRoot } from "../../infra/programs/package-root.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { print } from "../output/print.ts";

export async function install(folder: string, options: { runtime: string; socket: string }): Promise<void> {
  if (process.platform !== "linux") throw new HallpassError("unavailable", "The runtime wrapper runs only on Linux.");
  if (basename(options.runtime) === "hallpass-runtime")
    throw new HallpassError("usage", "--runtime names the wrapper itself. Give runc or crun.");
  const step = join(packageRoot, "dist/create.cjs");
  print(installWrapper({ runtime: options.runtime, socket: resolve(options.socket), folder: resolve(folder), step }));
}
