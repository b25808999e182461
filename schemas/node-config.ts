import * as z from "zod";
import { filePath, interval } from "./settings.ts";
import { unitMs } from "./time.ts";

/** A container's first moments are its runtime's own program, which is no part of the workload. */
const runtimes = [
  "github.com/opencontainers/runc",
  "github.com/containerd/containerd",
  "github.com/containerd/containerd/v2",
  "github.com/cri-o/cri-o",
];

export const nodeAgentConfig = z.strictObject({
  version: z.literal(1),
  gateway: z.strictObject({
    url: z.url({ protocol: /^https$/, error: "Give an https URL." }),
    ca: filePath.describe("The authority of its certificate. No other is trusted."),
    serverName: z.string().optional().describe("The name in its certificate, if that is not the URL's."),
  }),
  token: filePath.describe("This node's token. It is read for each request."),
  may: z
    .strictObject({ scan: z.boolean().default(false).describe("Read the executables of pods in scope.") })
    .prefault({})
    .describe("What this node will do, whatever its gateway says."),
  cgroupRoot: filePath.optional().describe("The only cgroup subtree that it sees."),
  inventory: z
    .strictObject({
      every: interval.refine((ms) => ms >= 1000 && ms <= unitMs.h, "Give 1s to 1h.").prefault("1m"),
      skipModules: z.array(z.string()).default(runtimes).describe("Programs with these main modules are only counted."),
    })
    .prefault({}),
});

export type NodeAgentConfig = z.infer<typeof nodeAgentConfig>;
