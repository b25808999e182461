import { chmodSync, cpSync, readFileSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { selfSigned } from "../../../clients/tls/certificates.ts";
import { runToEnd } from "../../../infra/processes/run.ts";
import { installedProgram } from "../../../infra/programs/programs.ts";
import { outputOf } from "../command.ts";
import { busyboxImage } from "../images.ts";
import { addBusybox, addProgram } from "../root-folder.ts";
import { writeFile } from "../scratch.ts";
import { importImages } from "./image-store.ts";
import { addresses } from "./network.ts";

const containerdConfig = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${busyboxImage}"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.hallpass]
runtime_type = "io.containerd.runc.v2"
pod_annotations = ["hallpass.io/devices.*"]
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.hallpass.options]
BinaryName = "/opt/hallpass-runtime/hallpass-runtime"
`;

const kubeletConfig = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  // Only the test's own network namespace can reach it.
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: "AlwaysAllow" },
  // Making its own RSA keys would take it many seconds.
  tlsCertFile: "/etc/kubelet.crt",
  tlsPrivateKeyFile: "/etc/kubelet.key",
  makeIPTablesUtilChains: false,
  // A mounted ConfigMap follows its object at this pace.
  syncFrequency: "20s",
  // Measuring disks is slow under emulation.
  localStorageCapacityIsolation: false,
  evictionHard: { "memory.available": "50Mi" },
};

/** Most of the kernel's modules, by size. */
const forOtherHardware = /\/kernel\/(sound|drivers\/(?!virtio|char|block|net)|drivers\/net\/(ethernet|wireless))/;

/** Makes the guest's root disk afresh. Its containerd has the images of these archives. */
export async function makeDisk(workspace, archives: string[], kubeconfig: string) {
  const [root, disk] = [workspace.folder.path("node/root"), workspace.folder.path("node/disk.ext4")];
  for (const path of [root, disk]) rmSync(path, { recursive: true, force: true });
  addBusybox(root);
  addNodePrograms(root);
  await Promise.all([addModules(root), importImages(workspace, join(root, "var/lib/containerd"), archives)]);

  const { certificate, key } = await selfSigned("kubelet", [addresses.node]);
  const files = {
    init: readFileSync(new URL("init.sh", import.meta.url)),
    "dev/.keep": "",
    "etc/containerd/config.toml": containerdConfig,
    "etc/kubelet.json": JSON.stringify(kubeletConfig),
    "etc/kubelet.crt": certificate,
    "etc/kubelet.key": key,
    "etc/kubeconfig": kubeconfig,
    "etc/hosts": "127.0.0.1 localhost\n",
    "etc/resolv.conf": "",
    "etc/passwd": "root:x:0:0::/:/bin/sh\n",
    "etc/machine-id": `${"1".repeat(32)}\n`,
  };
  for (const [path, content] of Object.entries(files)) writeFile(join(root, path), content);
  chmodSync(join(root, "init"), 0o755);

  await packDisk(root, disk);
  return disk;
}

export async function packDisk(root: string, disk: string) {
  const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
  await outputOf(runToEnd("mke2fs", ["-q", "-t", "ext4", "-O", "^has_journal", "-d", root, disk, "4G"], { env }));
}

function addNodePrograms(root: string) {
  const beside = (program, name: string) => join(dirname(installedProgram(program)), name);
  for (const name of ["kubelet", "runc"] as const) addProgram(root, installedProgram(name));
  for (const name of ["containerd", "containerd-shim-runc-v2", "ctr"]) addProgram(root, beside("containerd", name));
  for (const name of ["host-local", "loopback", "ptp"])
    addProgram(root, beside("host-local", name), `opt/cni/bin/${name}`);
}

async function addModules(root: string) {
  const kernel = installedProgram("vmlinuz");
  const version = basename(kernel).replace("vmlinuz-", "");
  const modules = join("lib", "modules", version);
  const filter = (path: string) => !forOtherHardware.test(path);
  cpSync(join(dirname(kernel), "..", modules), join(root, modules), { recursive: true, filter });
  await outputOf(runToEnd(installedProgram("busybox"), ["depmod", "-b", root, version]));
}
