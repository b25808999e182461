import { readdirSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { secretNames } from "../../agents/cluster/state/secrets.ts";
import { objectAt, revocationPath } from "../../rules/archive/layout.ts";
import { unpackLines } from "../../rules/archive/lines.ts";
import { open } from "../../rules/catalog/envelope.ts";
import type { Keyring } from "../../rules/catalog/keys.ts";
import { readConfig } from "../../rules/documents/config.ts";
import { idOfBuild } from "../../rules/inventory/build-id.ts";
import { idOfHistory } from "../../rules/use/history.ts";
import { clusterAgentConfig } from "../../schemas/agent-config.ts";
import { secretFiles } from "../../schemas/aws.ts";
import {
  enforcedWorkloads,
  fileNotes,
  learnedTags,
  replicaProgress,
  revokedAllowlist,
  servingCertificates,
} from "../../schemas/cluster-state.ts";
import { eventNames, runtimeEventNames } from "../../schemas/event-names.ts";
import { eventType, hallpassEvent } from "../../schemas/events.ts";
import * as nodeApi from "../../schemas/node-api.ts";
import { nodeAgentConfig, poolConfig } from "../../schemas/node-config.ts";
import { pipelineConfig } from "../../schemas/pipeline-config.ts";
import { revocationRecord } from "../../schemas/revocation.ts";
import { batchType, storedBatch } from "../../schemas/runtime-batch.ts";
import { catalogKeys, stateKeys } from "../../schemas/subjects.ts";
import { useAssignment } from "../../schemas/use.ts";
import { deadLetterHeaders, exportHint, hint, tick } from "../../schemas/work.ts";
import { goBuild } from "../support/advisories.ts";

/** Reads a sample as the product would, and returns what was written beside what was understood of it. */
type Reader = (text: string, keyring: Keyring) => { written: unknown; read: unknown };

const plain =
  (schema): Reader =>
  (text) => ({ written: JSON.parse(text), read: schema.parse(JSON.parse(text)) });

const signed =
  (type): Reader =>
  (text, keyring) => ({
    written: JSON.parse(Buffer.from(JSON.parse(text).payload, "base64").toString()),
    read: open(type, Buffer.from(text), keyring).value,
  });

/** A configuration is strict, so to be read at all is to be read whole. */
const config =
  (schema): Reader =>
  (text) => ({ written: { problems: [] }, read: { problems: readConfig(Buffer.from(text), schema).problems ?? [] } });

/** Every kind of signed record that the schemas define. */
async function recordTypes() {
  const modules = await Promise.all(
    readdirSync("schemas").map((name) => import(`../../schemas/${name.replace(/\.ts$/, "")}.ts`)),
  );
  const exported = modules
    .flatMap(Object.values)
    .flatMap((it) => (it?.constructor === Object ? [it, ...Object.values(it)] : []));
  return exported.filter((it) => it?.payloadType && it.schema);
}

const routes = {
  scope: [nodeApi.scopeRequest, nodeApi.scopeReply],
  inventory: [nodeApi.inventoryRequest, nodeApi.inventoryReply],
  builds: [nodeApi.buildsRequest],
  tracing: [nodeApi.tracingRequest, nodeApi.tracingAssignment],
  policies: [nodeApi.policiesRequest, nodeApi.policiesReply],
  events: [nodeApi.eventsRequest],
  grants: [nodeApi.grantsRequest, nodeApi.grantsReply],
  identity: [nodeApi.identityRequest, nodeApi.identityReply],
  use: [nodeApi.scopeRequest, useAssignment],
  totals: [nodeApi.totalsRequest],
};

/** Each format that is stored, and the gateway protocol that the manual describes, by the name of its sample. */
export const formats: Record<string, Reader> = {
  ...Object.fromEntries((await recordTypes()).map((type) => [type.payloadType, signed(type)])),
  ...Object.fromEntries(
    eventNames.filter((it) => !runtimeEventNames.includes(it)).map((it) => [eventType(it), plain(hallpassEvent)]),
  ),
  ...Object.fromEntries(
    Object.entries(nodeApi.nodeRoutes).flatMap(([name, path]) =>
      routes[name].map((schema, at) => [`${path} ${at ? "reply" : "request"}`, plain(schema)]),
    ),
  ),
  [batchType]: plain(storedBatch),
  hint: plain(hint),
  "export hint": plain(exportHint),
  tick: plain(tick),
  "file notes": plain(fileNotes),
  "revoked allowlist": plain(revokedAllowlist),
  "learned tags": plain(learnedTags),
  "enforced workloads": plain(enforcedWorkloads),
  "replica progress": plain(replicaProgress),
  "serving certificates": plain(servingCertificates),
  "secret files": plain(secretFiles),
  "hallpass.yaml": config(pipelineConfig),
  "agent.yaml": config(clusterAgentConfig),
  "node.yaml": config(nodeAgentConfig),
  "pool.yaml": config(poolConfig),
  "archived revocation": signed(revocationRecord),
  "archived object": (text) => {
    const { path, gzip } = JSON.parse(text);
    const lines = String(gunzipSync(Buffer.from(gzip, "base64")))
      .trim()
      .split("\n");
    return {
      written: { isListed: true, events: lines.map((it) => JSON.parse(it)) },
      read: {
        isListed: objectAt(path) !== undefined,
        events: unpackLines(path, Buffer.from(gzip, "base64")).map((it) => hallpassEvent.parse(it)),
      },
    };
  },
  /** Names that are worked out, and under which something is already stored. */
  names: (text) => ({ written: JSON.parse(text), read: storedNames() }),
};

export function storedNames() {
  const [file, workload] = [
    { source: "main", path: "a b/é.yaml" },
    { namespace: "n", kind: "Pod", name: "p" },
  ];
  const callEach = (makers: object) =>
    Object.fromEntries(
      Object.entries(makers).map(([name, it]) => [
        name,
        typeof it === "function" ? it(...(argumentsOf[name] ?? ["a.b", 1, 2])) : it,
      ]),
    );
  const argumentsOf = {
    file: [file],
    files: [{ ...file, below: false }],
    delayed: [file],
    exported: ["gke", file],
    node: ["c", "a.b", 0],
    nodeUse: ["c", "a.b"],
  };
  return {
    catalog: callEach(catalogKeys),
    state: callEach(stateKeys),
    secrets: callEach(secretNames),
    deadLetterHeaders,
    revocation: revocationPath({ target: "a", generation: 1 }),
    history: idOfHistory({ workload, container: "c" }),
    build: idOfBuild(goBuild("a", { b: "v1" })),
  };
}
