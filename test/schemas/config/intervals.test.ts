import { expect, test } from "vitest";
import { readConfig } from "../../../rules/documents/config.ts";
import { clusterAgentConfig } from "../../../schemas/config/agent-config.ts";
import { nodeAgentConfig } from "../../../schemas/config/node-config.ts";
import { yaml } from "../../support/objects.ts";

const cluster = { version: 1, cluster: "prod", rootKey: "root.pub" };
const node = { version: 1, gateway: { url: "https://gateway", ca: "ca.crt" }, token: "token" };

test("the intervals that tests shorten have the manual's defaults", () => {
  expect(clusterAgentConfig.parse(cluster).intervals).toEqual({ lease: 10_000, resync: 2500, machineGrace: 3000 });
  expect(nodeAgentConfig.parse({ ...node, wrapper: {} })).toMatchObject({
    wrapper: { grantTimeout: 5000 },
    inventory: { every: 60_000 },
  });
});

test.each([
  ["intervals", "lease", "0s", "Give 1s to 1m"],
  ["intervals", "lease", "1500ms", "in whole seconds"],
  ["intervals", "lease", "61s", "Give 1s to 1m"],
  ["intervals", "resync", "99ms", "Give 100ms to 10s"],
  ["intervals", "resync", "11s", "Give 100ms to 10s"],
  ["intervals", "machineGrace", "61s", "Give at most 1m"],
  ["wrapper", "grantTimeout", "11s", "Give at most 10s"],
  ["inventory", "every", "99ms", "Give 100ms to 1h"],
])("%s.%s refuses %s", (section, field, value, remedy) => {
  const [base, schema] = section === "intervals" ? [cluster, clusterAgentConfig] : [node, nodeAgentConfig];
  const { problems } = readConfig(Buffer.from(yaml({ ...base, [section]: { [field]: value } })), schema);
  expect(problems).toMatchObject([{ field: `${section}.${field}`, remedy: expect.stringContaining(remedy) }]);
});
