// What each grant means, in the words that `diff`, `verify` and the page all use. Each completes "it can …".

/** How far a grant reaches: to all of the node, to some of it, or no further than the pod. */
export type Reach = "node" | "host" | "pod";

export interface Meaning {
  reach: Reach;
  can: string;
}

const node = (how: string): Meaning => ({ reach: "node", can: `${how}, and so control the node` });
const host = (can: string): Meaning => ({ reach: "host", can });
const pod = (can: string): Meaning => ({ reach: "pod", can });

function table<T>(rows: Record<string, T>): ReadonlyMap<string, T> {
  return new Map(Object.entries(rows));
}

const privileged = node("use every capability and every device of the host");
const hostProcess = node("run a process on a Windows host itself");
const unmaskedProc = host("reach the parts of /proc that are usually hidden");
const noSeccomp = host("make any system call");
const noAppArmor = host("run without AppArmor's confinement");
const seLinux = host("run under another SELinux label");
const sysctls = host("change kernel settings that can affect other pods");
const hostPort = host("take a port of the node");
const escalation = pod("gain privileges through a setuid program");
const root = pod("run as root");
const devices = host("use devices of the node");

export const exemptionMeanings = table({
  "autogke-disallow-privilege": privileged,
  "autogke-disallow-hostnamespaces": host("share the node's processes, network or memory"),
  "autogke-no-write-mode-hostpath": host("mount the node's files"),
  "autogke-default-linux-capabilities": host("add capabilities"),
  "autogke-no-host-port": hostPort,
  "hallpass-host-process": hostProcess,
  "hallpass-proc-mount": unmaskedProc,
  "hallpass-sysctls": sysctls,
  "hallpass-volume-types": host("have the node mount unusual kinds of storage"),
  "hallpass-apparmor": noAppArmor,
  "hallpass-selinux": seLinux,
  "hallpass-seccomp": noSeccomp,
  "hallpass-probe-host": host("have the kubelet call another host"),
  "hallpass-cdi-annotations": host("have the runtime add any device, mount or hook of a CDI spec"),
  "hallpass-devices": devices,
  "hallpass-privilege-escalation": escalation,
  "hallpass-run-as-non-root": root,
  "hallpass-run-as-user": root,
});

/** By a field's name, or by `NAME=VALUE` where only that value grants anything. */
export const fieldMeanings = table({
  "privileged=true": privileged,
  "hostPID=true": host("see and signal every process of the node"),
  "hostNetwork=true": host("use the node's network, with the services that listen only there"),
  "hostIPC=true": host("read and write the shared memory of the node's processes"),
  "hostProcess=true": hostProcess,
  "procMount=Unmasked": unmaskedProc,
  "seccompProfile.type=Unconfined": noSeccomp,
  "appArmorProfile.type=Unconfined": noAppArmor,
  "mountPropagation=Bidirectional": node("mount over the node's own files"),
  "mountPropagation=HostToContainer": host("see what the node mounts there later"),
  "allowPrivilegeEscalation=true": escalation,
  "runAsUser=0": root,
  "shareProcessNamespace=true": pod("let each container take over the others"),
  hostUsers: host("run as the node's own users, root among them"),
  serviceAccountName: pod("act with that account's rights in the cluster"),
  seLinuxOptions: seLinux,
  sysctls,
  hostPort,
});

/** The settings that only take away. */
export const hardenings = [
  "allowPrivilegeEscalation=false",
  "automountServiceAccountToken=false",
  "hostUsers=false",
  "readOnly=true",
  "readOnlyRootFilesystem=true",
  "runAsNonRoot=true",
  "seccompProfile.type=RuntimeDefault",
];

export const capabilityMeanings = table({
  ALL: node("use every capability"),
  SYS_ADMIN: node("mount file systems and enter other namespaces"),
  SYS_MODULE: node("load kernel modules"),
  SYS_RAWIO: node("write to hardware and memory directly"),
  SYS_BOOT: node("reboot the node or load another kernel"),
  DAC_READ_SEARCH: host("read any file, even one that is not mounted"),
  SYS_PTRACE: host("read and take over any process in sight"),
  BPF: host("load eBPF programs into the kernel"),
  PERFMON: host("trace the kernel and read its memory"),
  NET_ADMIN: host("change routes and firewall rules, and so redirect traffic"),
  NET_RAW: host("capture and forge packets"),
  MAC_ADMIN: host("change the node's AppArmor or SELinux policy"),
  MAC_OVERRIDE: host("override the node's mandatory access control"),
  SYS_TIME: host("set the node's clock"),
  SYS_RESOURCE: host("exceed resource limits"),
  SYS_NICE: host("take the processor from other workloads"),
  IPC_LOCK: host("lock memory, which the node then cannot reclaim"),
  SYSLOG: host("read the kernel's log and addresses"),
  AUDIT_CONTROL: host("switch the node's audit off"),
  AUDIT_READ: host("read the node's audit log"),
  CHECKPOINT_RESTORE: host("copy and restore other processes"),
});

/** A read-only mount does not keep anyone from connecting to a socket. */
const runtimeSocket = { read: node("write the container runtime's socket") };
const system = { write: node("change the node's programs and settings") };
const containerFiles = {
  read: host("read every container's files"),
  write: node("change every container's files"),
};

/** A mount means what the gravest path within it, or around it, does. Of two as grave, the first is taken. */
export const hostPathMeanings = table<{ read?: Meaning; write?: Meaning; isOnlyWhole?: boolean }>({
  "/": {
    read: node("read every file of the node and write the container runtime's socket"),
    write: node("write every file of the node"),
    isOnlyWhole: true,
  },
  "/run/containerd/containerd.sock": runtimeSocket,
  "/run/k3s/containerd/containerd.sock": runtimeSocket,
  "/run/crio/crio.sock": runtimeSocket,
  "/run/docker.sock": runtimeSocket,
  "/run/dockershim.sock": runtimeSocket,
  "/run/cri-dockerd.sock": runtimeSocket,
  "/run/podman/podman.sock": runtimeSocket,
  "/run/systemd/private": { read: node("give orders to systemd") },
  "/run/dbus/system_bus_socket": { read: node("give orders to systemd") },
  "/etc/kubernetes": { read: node("read the node's Kubernetes credentials") },
  "/var/lib/kubelet/pki": { read: node("read the kubelet's credentials") },
  "/var/lib/kubelet/pods": {
    read: host("read the Secrets and volumes of every pod on the node"),
    write: node("change the Secrets and volumes of every pod on the node"),
  },
  "/var/lib/etcd": { read: { reach: "node", can: "read etcd's data, and so every Secret of the cluster" } },
  "/var/lib/docker/containers": { read: host("read every container's logs and settings") },
  "/var/lib/docker": containerFiles,
  "/var/lib/containerd": containerFiles,
  "/var/lib/containers": containerFiles,
  "/opt/cni/bin": { write: node("install network plugins, which the node runs as root") },
  "/home/kubernetes/bin": system,
  "/etc/cni": { write: node("choose the network plugins that the node runs as root") },
  "/etc": system,
  "/usr": system,
  "/bin": system,
  "/sbin": system,
  "/lib": system,
  "/boot": system,
  "/root": { read: host("read the files of the node's administrator"), write: system.write },
  "/proc": { read: host("inspect every process of the node"), write: node("change the kernel's settings") },
  "/sys/fs/bpf": { write: host("change the eBPF programs and maps that others have pinned") },
  "/sys/fs/cgroup": { write: host("change every workload's limits") },
  "/sys/kernel/debug": { write: host("trace the kernel") },
  "/sys": { read: host("read the kernel's settings"), write: host("change the kernel's settings") },
  "/dev": { read: host("reach the node's devices") },
  "/var/log": {
    read: host("read the node's logs"),
    write: host("change the node's logs, and through links there read any of its files"),
  },
});

export const otherHostPath = { read: host("read files of the node"), write: host("write files of the node") };
export const otherCapability = host("do what that capability permits");
