import fc from "fast-check";
import { digest } from "./objects.ts";

export const seeded = { seed: 20270115, numRuns: 300 };

/** The costliest random tests multiply their runs by this. The full tier runs them again with more. */
export const effort = Number(process.env.HALLPASS_TEST_EFFORT ?? 1);

const some = (item, maxLength = 3) => fc.array(item, { maxLength });
const optional = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys, noNullPrototype: true });

/** Includes text that looks like a pattern, a number or YAML. */
export const word = fc.oneof(
  fc.constantFrom(
    "--verbose",
    "^.*$",
    "^a",
    "0644",
    "yes",
    "1e3",
    "",
    " ",
    "a: b",
    "# c",
    "<<",
    "$(VAR)",
    "a\nb\n",
    "\u2028",
  ),
  fc.string({ maxLength: 12, unit: "binary" }),
);

const repository = fc.constantFrom("nginx", "team/app", "localhost:5000/a", "registry.example.com/x/y");
const imageReference = fc
  .tuple(repository, fc.constantFrom("", ":v1", `@${digest("a")}`, `:v2@${digest("b")}`))
  .map((parts) => parts.join(""));
const exec = fc.record({ exec: fc.record({ command: fc.array(word, { minLength: 1, maxLength: 2 }) }) });
const capability = fc.constantFrom("NET_ADMIN", "SYS_ADMIN", "CHOWN", "net_raw", "CAP_SYS_TIME");
const volumeNames = ["v0", "v1", "v2"];
const appArmorProfile = fc.constantFrom(
  { type: "Unconfined" },
  { type: "RuntimeDefault" },
  { type: "Localhost", localhostProfile: "p" },
);

const container = optional(
  {
    image: imageReference,
    command: some(word),
    args: some(word),
    env: some(optional({ name: fc.constantFrom("A", "B", "^C$"), value: word }, ["name"])),
    envFrom: some(fc.constantFrom({ secretRef: { name: "s" } }, { configMapRef: { name: "c" } }), 2),
    ports: some(optional({ hostPort: fc.integer({ min: 1, max: 5 }) }), 2),
    livenessProbe: exec,
    lifecycle: optional({ preStop: exec }),
    securityContext: optional({
      privileged: fc.boolean(),
      procMount: fc.constantFrom("Default", "Unmasked"),
      capabilities: optional({ add: some(capability), drop: some(fc.oneof(capability, fc.constant("ALL"))) }),
      appArmorProfile,
    }),
    volumeMounts: fc.uniqueArray(
      optional({ name: fc.constantFrom(...volumeNames), readOnly: fc.boolean(), subPath: fc.constant("sub") }, [
        "name",
      ]).map((mount) => ({ ...mount, mountPath: `/mnt/${mount.name}` })),
      { selector: ({ name }) => name },
    ),
  },
  ["image"],
);

const volumeSource = fc.constantFrom(
  { hostPath: { path: "/" } },
  { hostPath: { path: "/var/log/pods" } },
  { emptyDir: {} },
  { secret: { secretName: "s" } },
  { configMap: { name: "c" } },
  { configMap: { name: "d", defaultMode: 0o755 } },
  { nfs: { server: "n", path: "/export", readOnly: true } },
  { persistentVolumeClaim: { claimName: "p" } },
  { gcePersistentDisk: { pdName: "d", fsType: "ext4", readOnly: true } },
  { iscsi: { iqn: "i" } },
);

const named = (prefix: string) => (items) => items.map((item, at) => ({ ...item, name: `${prefix}${at}` }));

/** Pods that use every field that an allowlist can judge. Each needs one, for `hostIPC` if for nothing else. */
export const arbitraryPod = optional(
  {
    hostPID: fc.boolean(),
    hostNetwork: fc.boolean(),
    hostUsers: fc.boolean(),
    securityContext: optional({ appArmorProfile, sysctls: some(fc.constant({ name: "kernel.msgmax" }), 1) }),
    initContainers: some(container, 2).map(named("init")),
    containers: fc.array(container, { minLength: 1, maxLength: 3 }).map(named("main")),
    volumes: fc.array(volumeSource, { minLength: 3, maxLength: 3 }).map(named("v")),
  },
  ["containers", "volumes"],
).map((spec) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "subject", namespace: "tools" },
  spec: JSON.parse(JSON.stringify({ ...spec, hostIPC: true })),
}));
