import { readFileSync } from "node:fs";
import { createReviewer } from "../../../agents/cluster/admission/review.ts";
import { silentLog } from "../../../clients/logs/silent.ts";
import { readDocuments } from "../../../rules/documents/read.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { compileEntry } from "../../../rules/sync/content.ts";
import { clusterAgentConfig } from "../../../schemas/config/agent-config.ts";
import type { AdmissionRequest } from "../../../schemas/kubernetes/admission-review.ts";
import { manifestLimits } from "../../../schemas/limits.ts";
import { withCatalog } from "../services/catalog-client.ts";
import type { LocalStack } from "../stack.ts";
import { localCluster } from "../workspace/workspace.ts";
import { type DemoTarget, example, type Print, typed, uploadExample } from "./example.ts";

const administrator = "admin";

/** Plays the example with no API server: through the real pipeline, to the agent's own catalog client and review. */
export function inProcess(stack: LocalStack, print: Print, play: (target: DemoTarget) => Promise<void>): Promise<void> {
  const { processes, signal } = stack.workspace;
  return withCatalog(stack.workspace, stack.nats, async (catalog) => {
    const file = { source: "bucket", path: example.path, below: false };
    const allowlists = () =>
      [...catalog.mirror.entries.values()].flatMap(({ value }) => compileEntry(value).allowlists);
    const review = createReviewer(clusterAgentConfig.parse({ version: 1, cluster: localCluster, rootKey: "-" }), {
      allowlists: () => new AllowlistIndex(allowlists()),
      absence: () => "is not installed",
      pod: async () => undefined,
      livePod: async () => undefined,
      mayUse: async (user) => user?.username === administrator,
      consumersOf: () => [],
      enforced: { list: () => [], add: async () => undefined, remove: async () => undefined },
      template: async () => undefined,
      record: () => undefined,
      now: Date.now,
      log: silentLog,
    });

    async function submit(manifest: string, kind: AdmissionRequest["kind"], username: string) {
      const reading = readDocuments(readFileSync(manifest), manifestLimits);
      const object = reading.problem ? undefined : reading.documents[0]?.value;
      const { status } = await review({ uid: "demo", kind, operation: "CREATE", userInfo: { username }, object });
      print(`The agent's review of ${typed(manifest)}, from ${username}:`, status?.message ?? "Accepted.");
      return status?.message;
    }

    catalog.follow([file]);
    await processes.waitUntil("worker", async () => catalog.readSoFar()(file) && allowlists().length === 0, signal);
    await play({
      onlyWarns: false,
      submit: (manifest) => submit(manifest, { group: "apps", kind: "DaemonSet" }, administrator),
      submitAsEditor: (manifest) => submit(manifest, { group: "", kind: "Pod" }, example.editor),
      async install() {
        uploadExample(stack, print);
        await processes.waitUntil("worker", async () => allowlists().length > 0, signal);
        print("The pipeline verified and signed it, and the agent's catalog client received it.");
      },
    });
  });
}
