import { digest } from "./objects.ts";

// Pods and allowlists from a world so small that a random edit of one often meets a random edit of the other.

type Random = { below(bound: number): number; oneOf<T>(items: readonly T[]): T };

const [repository, other] = ["registry.example.com/agent", "registry.example.com/other"];
const images = [
  `${repository}:1`,
  `${repository}:2`,
  `${repository}@${digest("a")}`,
  `${repository}@${digest("b")}`,
  `${other}:1`,
  `${other}@${digest("a")}`,
  "nginx:1",
  "docker.io/library/nginx:1",
];
const argumentLists = [
  undefined,
  ["--a=1"],
  ["--a=2"],
  ["--a=1", "--b"],
  ["--b", "--a=1"],
  ["--a=x"],
  ["--token=s3cr3t-value"],
  ["--token=other-s3cr3t"],
];
const commands = [undefined, ["run"], ["sh", "-c", "a; b"], ["run", "--fast"]];
const [one, two, b] = [
  { name: "A", value: "1" },
  { name: "A", value: "2" },
  { name: "B", value: "1" },
];
const variables = [
  undefined,
  [one],
  [two],
  [one, b],
  [b, one],
  [b],
  [{ name: "A", valueFrom: { secretKeyRef: { name: "s", key: "k" } } }],
];
const capabilities = [
  undefined,
  { add: ["NET_ADMIN"] },
  { add: ["NET_ADMIN", "SYS_ADMIN"] },
  { drop: ["ALL"] },
  { drop: ["NET_RAW"] },
  { add: ["CAP_NET_ADMIN"], drop: ["ALL"] },
  { add: ["ALL"] },
];
const profiles = [undefined, { type: "Unconfined" }, { type: "Localhost", localhostProfile: "p" }];
const mount = { name: "data", mountPath: "/data" };
const mounts = [
  undefined,
  [mount],
  [{ ...mount, readOnly: true }],
  [{ ...mount, subPath: "x" }],
  [{ ...mount, mountPath: "/other" }],
  [mount, { name: "extra", mountPath: "/data/in", readOnly: true }],
];
const sources = [
  { hostPath: { path: "/var/log" } },
  { hostPath: { path: "/var/log/pods" } },
  { hostPath: { path: "/" } },
  { configMap: { name: "c" } },
  { configMap: { name: "d", defaultMode: 0o755 } },
  { nfs: { path: "/e", readOnly: true } },
  { nfs: { path: "/e" } },
  { persistentVolumeClaim: { readOnly: true } },
  { persistentVolumeClaim: {} },
  { gcePersistentDisk: { partition: 1 } },
  { gcePersistentDisk: { partition: 0 } },
  { gcePersistentDisk: {} },
];
const probes = [undefined, { exec: { command: ["ok"] } }, { exec: { command: ["sh"] } }];
const envFrom = [undefined, [{ secretRef: { name: "s" } }], [{ configMapRef: { name: "s" } }]];
const flags = [undefined, true, false];

/** Where a field is, and the values that it takes. `*` is any item of a list. */
type Edits = [path: string, values: unknown[]][];

const ofContainers: Edits = [
  ["name", ["main", "second", "third"]],
  ["image", images],
  ["command", commands],
  ["args", argumentLists],
  ["envFrom", envFrom],
  ["livenessProbe", probes],
  ["securityContext.privileged", flags],
  ["securityContext.capabilities", capabilities],
  ["securityContext.appArmorProfile", profiles],
  ["volumeMounts", mounts],
  ["volumeDevices", [undefined, [{ name: "data", devicePath: "/dev/x" }]]],
];
const below = (prefix: string, edits: Edits): Edits => edits.map(([path, values]) => [`${prefix}.${path}`, values]);
const ofSpecs = (more: unknown[]): Edits => [
  ["hostPID", flags],
  ["hostNetwork", flags],
  ["hostUsers", flags],
  ["securityContext.appArmorProfile", profiles],
  ["securityContext.fsGroupChangePolicy", [undefined, "Always", "OnRootMismatch"]],
  ["volumes.0", [...sources, ...more].map((source) => ({ name: "data", ...source }))],
  ...below("containers.*", ofContainers),
];

const podEdits: Edits = [
  ["metadata.namespace", ["tools", "team-a", "other"]],
  ["metadata.labels", [undefined, { "cloud.google.com/matching-allowlist": "agent" }]],
  [
    "metadata.annotations",
    [undefined, { "hallpass.io/devices.main": "vendor.com/gpu=0" }, { "cdi.k8s.io/x": "vendor.com/gpu=1" }],
  ],
  ...below("spec", [
    ...ofSpecs([{ emptyDir: {} }, { secret: { secretName: "s" } }, { iscsi: { iqn: "i" } }]),
    ["securityContext.fsGroup", [undefined, 2000]],
    ["serviceAccountName", [undefined, "agent"]],
    ["securityContext.sysctls", [undefined, [{ name: "kernel.msgmax", value: "1" }]]],
    [
      "containers.1",
      [
        undefined,
        { name: "second", image: images[0] },
        { name: "second", image: images[1], securityContext: { privileged: true } },
      ],
    ],
    ["initContainers", [undefined, [{ name: "setup", image: images[0] }]]],
    ["ephemeralContainers", [undefined, undefined, [{ name: "debug", image: images[0] }]]],
    ...below("containers.*", [
      ["image", images.slice(0, 4)],
      ["args", argumentLists],
      ["env", variables],
      ["env", variables],
      ["envFrom", [[{ configMapRef: { name: "" } }]]],
      ["ports", [undefined, [{ containerPort: 1, hostPort: 1 }], [{ containerPort: 1, hostPort: 2 }]]],
      ["securityContext.runAsUser", [undefined, 0, 1000]],
      ["securityContext.procMount", [undefined, "Unmasked"]],
      ["securityContext.seccompProfile", [undefined, { type: "Unconfined" }, { type: "RuntimeDefault" }]],
      ["securityContext.allowPrivilegeEscalation", flags],
      ["volumeMounts.*.mountPropagation", [undefined, "Bidirectional"]],
    ]),
  ]),
];

const annotations = (rows: Record<string, unknown[]>): Edits =>
  Object.entries(rows).map(([name, values]) => [`metadata.annotations.${name}`, [undefined, ...values]]);
const limits = [
  { "autogke-no-host-port": [1] },
  { "autogke-no-host-port": [1, 2] },
  { "hallpass-seccomp": [] },
  { "hallpass-proc-mount": ["main"] },
  { "hallpass-proc-mount": ["second"], "hallpass-run-as-user": [] },
];
const exemptions = [
  "autogke-disallow-privilege",
  "autogke-no-host-port",
  "autogke-default-linux-capabilities",
  "hallpass-seccomp",
  "hallpass-proc-mount",
  "hallpass-run-as-user",
  "hallpass-apparmor",
  "hallpass-sysctls",
];

const allowlistEdits: Edits = [
  ...annotations({
    namespaces: ["tools", "tools,team-a", "^team-.*$,tools", "^t.*$"],
    "service-accounts": ["default", "^(default|agent)$"],
    requesters: ["*", "ops", "user:ops", "group:ops", "^o.*$"],
    expires: ["2027-02-01", "2027-03-01"],
    "on-expiry": ["warn"],
    limits: limits.map((it) => JSON.stringify(it)),
    devices: ["vendor.com/gpu=0", "^vendor\\.com/.*$"],
    strict: ["true"],
    patterns: ["true"],
    exact: [],
    free: [
      "containers[main].env[A]",
      "containers[main].env",
      "containers[*].image",
      "containers[main].args[0]",
      "containers[main].securityContext",
    ],
    "no-connect": ["false"],
  }),
  ["exemptions.*", [undefined, ...exemptions]],
  ["exemptions.9", exemptions],
  [
    "containerImageDigests",
    [undefined, ...[["a"], ["b"], ["a", "b"]].map((it) => [{ containerName: "main", imageDigests: it.map(digest) }])],
  ],
  ...below("matchingCriteria", [
    ...ofSpecs([
      {},
      { configMap: {} },
      { hostPath: { path: "/" }, configMap: {} },
      { configMap: { name: "^[cd]" } },
      { hostPath: { path: "^/var/log(/.*)?$" } },
      { hostPath: { path: "^/.*$" } },
    ]),
    ["volumes.*.name", ["data", "^d.*$", "extra"]],
    ["containers.1", [undefined, { name: "main", image: repository }, { name: "second", image: repository }]],
    ...below("containers.*", [
      [
        "image",
        [
          repository,
          "nginx",
          "^nginx(:.*)?$",
          "^registry\\.example\\.com/agent:[12]$",
          "^registry\\.example\\.com/agent(:[0-9]+)?$",
          "^registry\\.example\\.com/.*$",
          "^.*$",
        ],
      ],
      ["args", [["^--a=[0-9]+$"], ["^--a=[12]$", "--b"], ["^--.*$"], ["^--(a=.*|b)$"]]],
      [
        "env",
        [
          undefined,
          [{ name: "A" }],
          [one],
          [one, two],
          [{ name: "A" }, { name: "B" }],
          [{ name: "^[AB]$" }],
          [{ name: "^.*$" }, one],
        ],
      ],
      ["envFrom", [[{ secretRef: { name: "^.*$" } }], [{ secretRef: {} }], [{ configMapRef: { name: "" } }]]],
      ["command", [["^r.*$"], ["run", "^--.*$"]]],
      ["volumeMounts.*.name", ["^d.*$"]],
    ]),
  ]),
];

/** A copy with one field set. Nothing changes where the path leads into a list that is not there. */
function edited(original, path: string, value: unknown, random: Random) {
  const [object, steps] = [structuredClone(original), path.split(".")];
  let parent = object;
  for (const [at, step] of steps.entries()) {
    const domain = step === "no-connect" ? "autopilot.gke.io" : "hallpass.io";
    const key =
      step === "*" ? random.below(parent.length) : steps[at - 1] === "annotations" ? `${domain}/${step}` : step;
    if (at === steps.length - 1) parent[key] = value;
    else if (steps[at + 1] === "*" && !parent[key]?.length) break;
    else parent = parent[key] ??= /^\d/.test(steps[at + 1]) ? [] : {};
  }
  return JSON.parse(
    JSON.stringify(object, (_, it) => (Array.isArray(it) ? it.filter((item) => item !== undefined) : it)),
  );
}

/** For each field, an object with each value of that field. */
function alongEachField(original, edits: Edits, random: Random) {
  return edits.map(([path, values]) => values.map((value) => edited(original, path, value, random)));
}

function afterEdits(original, edits: Edits, count: number, random: Random) {
  if (count === 0) return original;
  const [path, values] = random.oneOf(edits);
  return afterEdits(edited(original, path, random.oneOf(values), random), edits, count - 1, random);
}

const basePod = {
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "agent", namespace: "tools" },
  spec: {
    hostIPC: true,
    containers: [{ name: "main", image: images[0], args: ["--a=1"], env: [one, b], volumeMounts: [mount] }],
    volumes: [
      { name: "data", hostPath: { path: "/var/log" } },
      { name: "extra", emptyDir: {} },
    ],
  },
};

/** The API server takes no other. */
const hasDistinctNames = ({ spec }) => spec.containers[0].name !== spec.containers[1]?.name;

export function randomPod(random: Random, edits: number) {
  const object = afterEdits(basePod, podEdits, edits, random);
  return hasDistinctNames(object) ? object : basePod;
}

export function podsAlongEachField(object, random: Random) {
  return alongEachField(object, podEdits, random).map((pods) => pods.filter(hasDistinctNames));
}

/** These two may give invalid files. */
export function editedAllowlist(document, edits: number, random: Random) {
  return afterEdits(document, allowlistEdits, edits, random);
}

export function allowlistsAlongEachField(document, random: Random) {
  return alongEachField(document, allowlistEdits, random);
}
