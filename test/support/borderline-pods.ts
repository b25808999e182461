import fc from "fast-check";
import { seeded } from "./arbitrary-pods.ts";
import { documentsIn } from "./objects.ts";

const own = (container) => container.securityContext;
const inBoth = (name, value) => [
  (spec) => Object.assign(spec.securityContext, { [name]: value }),
  (_, container) => Object.assign(own(container), { [name]: value }),
];
const mounting =
  (source, mount = {}) =>
  (spec, container) => {
    const name = `v${spec.volumes.length}`;
    spec.volumes.push({ name, ...source });
    if (mount) container.volumeMounts = [...(container.volumeMounts ?? []), { name, mountPath: `/${name}`, ...mount }];
  };
const logPaths = [
  "/var/log",
  "/var/log/",
  "/var/log/pods",
  "/var/logs",
  "/var//log",
  "/var/log\n",
  "/var/log/a b",
  "/",
  "/x/var/log",
];
const probing = (field, action) => (_, container) => {
  container.restartPolicy = container.name === "init" ? "Always" : undefined;
  const handler = { [action]: { host: "10.0.0.1", port: 80 } };
  Object.assign(container, field.endsWith("Probe") ? { [field]: handler } : { lifecycle: { [field]: handler } });
};

/** Each takes a pod to one side or the other of some profile's line. */
export const nudges = [
  (_, container) => Object.assign(own(container), { privileged: true, allowPrivilegeEscalation: undefined }),
  ...["hostPID", "hostIPC", "hostNetwork"].map((field) => (spec) => Object.assign(spec, { [field]: true })),
  (spec) => Object.assign(spec, { hostUsers: false }),
  (_, container) => Object.assign(own(container), { procMount: "Unmasked" }),
  (spec, container) =>
    Object.assign(own(container), { procMount: "Unmasked" }) && Object.assign(spec, { hostUsers: false }),
  (_, container) => Object.assign(container, { ports: [{ containerPort: 80, hostPort: 80 }] }),
  (_, container) => Object.assign(container, { ports: [{ containerPort: 81 }] }),
  ...["NET_BIND_SERVICE", "CHOWN", "chown", "CAP_CHOWN", "NET_RAW", "NET_ADMIN", "ALL", "KILL\n", "\u212aILL"].map(
    (name) => (_, container) => Object.assign(own(container), { capabilities: { drop: ["ALL"], add: [name] } }),
  ),
  ...[undefined, {}, { drop: ["all"] }].map(
    (capabilities) => (_, container) => Object.assign(own(container), { capabilities }),
  ),
  ...[true, undefined].map(
    (allowPrivilegeEscalation) => (_, container) => Object.assign(own(container), { allowPrivilegeEscalation }),
  ),
  ...[true, false, undefined].flatMap((value) => inBoth("runAsNonRoot", value)),
  ...[0, 1000].flatMap((value) => inBoth("runAsUser", value)),
  ...[{ type: "Unconfined" }, { type: "Localhost", localhostProfile: "p" }, undefined].flatMap((value) => [
    ...inBoth("seccompProfile", value),
    ...inBoth("appArmorProfile", value),
  ]),
  ...["unconfined", "runtime/default", "localhost/p"].map((value) => (_, { name }, metadata) => {
    metadata.annotations = { [`container.apparmor.security.beta.kubernetes.io/${name}`]: value };
  }),
  ...["example.com/serial=all", ""].map((value) => (_, { name }, metadata) => {
    metadata.annotations = { [`hallpass.io/devices.${name}`]: value };
  }),
  (_, __, metadata) => {
    metadata.annotations = { "cdi.k8s.io/mine": "example.com/serial=all" };
  },
  ...[{ type: "spc_t" }, { type: "container_t", level: "s0" }, { user: "u" }, { role: "r" }].flatMap((value) =>
    inBoth("seLinuxOptions", value),
  ),
  ...["kernel.msgmax", "net.ipv4.tcp_syncookies"].map(
    (name) => (spec) => Object.assign(spec.securityContext, { sysctls: [{ name, value: "1" }] }),
  ),
  (spec) =>
    Object.assign(spec, { hostNetwork: true }) &&
    Object.assign(spec.securityContext, { windowsOptions: { hostProcess: true } }),
  (spec) => {
    Object.assign(spec, { os: { name: "windows" }, securityContext: { runAsNonRoot: true } });
    for (const container of [...spec.containers, ...spec.initContainers]) container.securityContext = {};
  },
  ...logPaths.map((path) => mounting({ hostPath: { path } }, { readOnly: true })),
  mounting({ hostPath: { path: "/var/log" } }),
  mounting({ hostPath: { path: "/etc" } }, null),
  ...[
    {},
    { emptyDir: {} },
    { nfs: { server: "n", path: "/" } },
    { gcePersistentDisk: { pdName: "d" } },
    { flexVolume: { driver: "d" } },
  ].map((source) => mounting(source)),
  ...["livenessProbe", "readinessProbe", "startupProbe", "postStart", "preStop"].flatMap((field) => [
    probing(field, "httpGet"),
    probing(field, "tcpSocket"),
  ]),
];

/** A pod that every profile admits, after some nudges. Each is given with the list of the container that it applies to. */
export function nudgedPod(changes = []) {
  const container = (name) => ({
    name,
    image: "app",
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
  });
  const spec = {
    securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
    initContainers: [container("init")],
    containers: [container("main")],
    volumes: [],
  };
  const metadata = { name: "subject", namespace: "tools" };
  for (const [nudge, list] of changes) nudges[nudge](spec, spec[list][0], metadata);
  return structuredClone({ apiVersion: "v1", kind: "Pod", metadata, spec });
}

const lists = ["containers", "initContainers"];

/** Each nudge alone, which no other violation can mask, and then seeded mixtures. */
export function borderlinePods(mixtures: number) {
  const change = fc.tuple(fc.nat(nudges.length - 1), fc.constantFrom(...lists));
  return [
    ...nudges.flatMap((_, nudge) => lists.map((list) => [[nudge, list]])),
    ...fc.sample(fc.array(change, { minLength: 2, maxLength: 4 }), { ...seeded, numRuns: mixtures }),
  ].map((changes) => documentsIn(JSON.stringify(nudgedPod(changes)))[0]);
}
