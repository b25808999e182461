import { Sender } from "../../../agents/cluster/runtime/sender.ts";
import { systemClock as clock } from "../../../clients/control/clock.ts";
import { silentLog } from "../../../clients/logs/silent.ts";
import { jetStreamBus } from "../../../clients/nats/bus.ts";
import { enforcementSettings } from "../../../schemas/config/agent-config.ts";
import { allowlist, pod, workloadOf, yaml } from "../../support/objects.ts";

const [daemonSets, podsOfEach] = [5, 10];
const names = Array.from({ length: daemonSets }, (_, at) => `agent-${at}`);
const fileWith = (argsOf) =>
  yaml(...names.map((name, at) => allowlist({ name, entry: { image: name, args: argsOf(at) } })));

/** A file that admits every cluster's workloads, and a version that refuses one of them. */
export const previewed = {
  installed: fileWith(() => ["--run"]),
  narrower: fileWith((at) => (at > 0 ? ["--run"] : [])),
};

const pods = names.flatMap((name) =>
  Array.from({ length: podsOfEach }, (_, at) => {
    const object = pod({
      metadata: { name: `${name}-${at}` },
      nodeName: `node-${at}`,
      container: { image: name, args: ["--run"] },
    });
    const workload = { ...workloadOf(object), owner: { kind: "DaemonSet", name } };
    return { privileged: { workload, profile: "standard", family: name, digests: [] } };
  }),
);
const enforcement = enforcementSettings.parse({});

/** What the agent's own responder runs on. In place of an API server, a cluster has installed all that it has heard. */
export function previewPorts({ name, signer, follower, connection, signal }) {
  const { mirror } = follower;
  const fileOf = (entry) => ({ entry, notes: { source: entry.value.source, path: entry.value.path, failedNames: [] } });
  return {
    ...{ clock, signal, log: silentLog, catalog: follower, nats: Promise.resolve(connection) },
    config: { cluster: name, namespace: "hallpass", enforcement },
    sender: new Sender({ cluster: name, signer, bus: Promise.resolve(jetStreamBus(connection)), clock }),
    secrets: { hasSynced: true, isWatching: true },
    synchronizers: { isWatching: true, all: [] },
    workloads: new Map([["Pod", { isWatching: true, values: () => pods }]]),
    readStored: () => ({
      keyList: mirror.keyList,
      settings: mirror.settings,
      files: new Map([...mirror.entries].map(([id, entry]) => [id, fileOf(entry)])),
      ...{ holds: new Map(), revocations: new Map(), learned: new Map(), ignored: [] },
    }),
  };
}
