import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { runToEnd } from "../../../infra/processes/run.ts";
import { installedProgram } from "../../../infra/programs/programs.ts";
import { outputOf } from "../command.ts";

/** It only unpacks. These would look at this machine, or change it. */
const unwanted = [
  "io.containerd.grpc.v1.cri",
  "io.containerd.internal.v1.opt",
  ...["aufs", "btrfs", "devmapper", "zfs"].map((name) => `io.containerd.snapshotter.v1.${name}`),
];

/** Fills the guest's containerd folder from outside, since hashing and unpacking take minutes under emulation. */
export async function importImages({ folder, processes }, store: string, archives: string[]) {
  const [containerd, socket] = [installedProgram("containerd"), folder.path("importer/socket")];
  const config = folder.write("importer/config.toml", `version = 2\ndisabled_plugins = ${JSON.stringify(unwanted)}\n`);
  const options = ["--config", config, "--root", store, "--state", folder.path("importer/state"), "--address", socket];
  processes.start("importer", { command: "unshare", args: ["--mount", "--net", containerd, ...options] });
  await processes.waitUntil("importer", async () => existsSync(socket));
  for (const archive of archives) {
    const args = ["--address", socket, "--namespace", "k8s.io", "images", "import", archive];
    await outputOf(runToEnd(join(dirname(containerd), "ctr"), args));
  }
  await processes.stop("importer");
}
