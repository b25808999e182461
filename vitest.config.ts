import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

/** Tests that start real servers or programs. */
const live = ["test/**/*.live.test.ts", "test/e2e/*.test.ts"];

/** An emulated machine needs the cores to itself, so these run last. */
const onTheNode = ["test/e2e/node.test.ts", "test/e2e/kernel.test.ts"];

const withServers = {
  globalSetup: "test/support/find-programs.ts",
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 30_000, interval: 50 } },
};

/** Several times what the slowest test and the boot take on a busy machine. */
const underEmulation = { testTimeout: 600_000, hookTimeout: 900_000 };

export default defineConfig({
  test: {
    globalSetup: "test/support/build.ts",
    // Live tests mostly wait, so even two cores can run two files at once.
    maxWorkers: Math.max(2, Math.floor(availableParallelism() / 2)),
    env: {
      AWS_EC2_METADATA_DISABLED: "true",
      METADATA_SERVER_DETECTION: "none",
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
    },
    projects: [
      { test: { name: "quick", include: ["test/**/*.test.ts"], exclude: live, testTimeout: 60_000, isolate: false } },
      { test: { ...withServers, name: "live", include: live, exclude: onTheNode } },
      { test: { ...withServers, ...underEmulation, name: "node", include: onTheNode, sequence: { groupOrder: 1 } } },
    ],
  },
});
