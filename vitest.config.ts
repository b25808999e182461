import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { defineConfig } from "vitest/config";

// docs/contributing.md says what each tier is for.
const [live, full, guests] = [
  ["test/**/*.live.test.ts", "test/e2e/*.test.ts"],
  ["test/**/*.full.test.ts"],
  ["test/**/*.guest.test.ts"],
];

/** These run again on the oldest NATS that the manual promises: each use of it, and the main path. */
const onOldestNats = [
  "test/clients/{catalog-feed,nats-storage,nats-turn,store,subscribe,work-queue}.live.test.ts",
  "test/infra/nats-{accounts,release}.live.test.ts",
  "test/functions/{pipeline,reports}.live.test.ts",
  "test/e2e/s3.test.ts",
];

/** These run again in the full tier, on the oldest Kubernetes that the manual promises: the main path. */
const onOldestKubernetes = [
  "test/infra/kubernetes-release.live.test.ts",
  "test/e2e/{chart,exact,filter,holders,life-cycle,outage,webhooks}.test.ts",
];

/** These run again in the full tier, with up to 25 times as many cases. */
const fuzzing = [
  "test/fuzz/*.test.ts",
  "test/e2e/{filter,workloads}.test.ts",
  "test/rules/documents/differential.live.test.ts",
  "test/rules/generation/generate.test.ts",
  "test/rules/diff/soundness.test.ts",
  "test/rules/allowlist/image-patterns.test.ts",
  "test/rules/patterns/find-text.test.ts",
  "test/rules/matching/bucket-search.test.ts",
  "test/functions/convergence.live.test.ts",
];

const env = {
  AWS_EC2_METADATA_DISABLED: "true",
  METADATA_SERVER_DETECTION: "none",
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
  HALLPASS_CACHE: resolve("node_modules/.cache/hallpass"),
  // A test's data need not outlive a power cut, and a busy disk would stall every request.
  ETCD_UNSAFE_NO_FSYNC: "true",
  // Most of the servers are Go programs, which then spend a quarter less time for some more memory.
  GOGC: "400",
};

/** Node reads these certificates at each start, which can take longer than the command. Loopback needs none. */
const offline = { ...env, NODE_EXTRA_CA_CERTS: "" };

// A time-out here only ends a test that has failed. None is a measure of speed.
const withServers = {
  globalSetup: "test/support/set-up/run.ts",
  setupFiles: "test/support/set-up/file.ts",
  env: offline,
  isolate: false,
  // They wait for about a third of the time.
  maxWorkers: Math.min(Math.ceil(1.5 * availableParallelism()), 8),
  sequence: { groupOrder: 1 },
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 60_000, interval: 200 } },
};

export default defineConfig({
  test: {
    watch: false,
    projects: [
      {
        test: {
          name: "quick",
          include: ["test/**/*.test.ts"],
          exclude: [...live, ...full, ...guests],
          // These get no build, even in a run that has one.
          env: { ...offline, HALLPASS_TEST_RUN: "" },
          isolate: false,
          testTimeout: 60_000,
          expect: { poll: { timeout: 30_000 } },
          maxWorkers: availableParallelism(),
        },
      },
      { test: { ...withServers, name: "live", include: live, exclude: [...full, ...guests] } },
      {
        test: {
          ...withServers,
          name: "oldest-nats",
          include: onOldestNats,
          env: { ...offline, HALLPASS_TEST_NATS: "nats-server-oldest" },
        },
      },
      { test: { ...withServers, name: "full", include: full, env } },
      {
        test: {
          ...withServers,
          name: "oldest-kubernetes",
          include: onOldestKubernetes,
          env: { ...offline, HALLPASS_TEST_KUBERNETES: "kube-apiserver-oldest" },
        },
      },
      {
        test: {
          ...withServers,
          name: "fuzzing",
          include: fuzzing,
          env: { ...offline, HALLPASS_TEST_EFFORT: "25" },
          testTimeout: 900_000,
        },
      },
      {
        test: {
          ...withServers,
          name: "guests",
          include: guests,
          env,
          // An emulated machine needs the cores to itself, and is tens of times slower.
          maxWorkers: 2,
          sequence: { groupOrder: 2 },
          testTimeout: 600_000,
          hookTimeout: 900_000,
        },
      },
    ],
  },
});
