import { gunzipSync } from "node:zlib";
import { secretNames } from "../../agents/cluster/state/secrets.ts";
import { unpackCopy } from "../../rules/advisories/copy.ts";
import { signatureIdsOf } from "../../rules/approvals/file.ts";
import { fileHash, keptEntryPath, objectAt, revocationPath, spentSignaturePath } from "../../rules/archive/layout.ts";
import { unpackLines } from "../../rules/archive/lines.ts";
import { verify } from "../../rules/catalog/envelope.ts";
import type { Keyring } from "../../rules/catalog/keys.ts";
import { readConfig } from "../../rules/documents/config.ts";
import { holdKey } from "../../rules/sync/holds.ts";
import { clusterAgentConfig } from "../../schemas/config/agent-config.ts";
import { secretFiles } from "../../schemas/config/aws.ts";
import { nodeAgentConfig, poolConfig } from "../../schemas/config/node-config.ts";
import { pipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { idOfBuild } from "../../schemas/images/build.ts";
import { eventNames, runtimeEventNames } from "../../schemas/messages/event-names.ts";
import { eventType, hallpassEvent } from "../../schemas/messages/events.ts";
import * as nodeApi from "../../schemas/messages/node-api.ts";
import { records } from "../../schemas/nats/records.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import { fileFilter } from "../../schemas/nats/subjects.ts";
import { deadLetterHeaders, exportHint, hint, tick } from "../../schemas/nats/work.ts";
import { verdictType } from "../../schemas/records/catalog.ts";
import {
  enforcedWorkloads,
  fileNotes,
  learnedTags,
  replicaProgress,
  revokedAllowlist,
  servingCertificates,
} from "../../schemas/records/cluster-state.ts";
import { holdNotes } from "../../schemas/records/holds.ts";
import { answerType, questionType } from "../../schemas/records/preview.ts";
import { batchType, storedBatch } from "../../schemas/records/runtime-batch.ts";
import { idOfHistory, useAssignment } from "../../schemas/records/use.ts";
import { goBuild } from "../support/advisories.ts";
import { entry, settings } from "../support/signing.ts";

/** Reads a sample as the product would, and returns what was written beside what was understood of it. */
type Reader = (text: string, keyring: Keyring) => { written: unknown; read: unknown };

const plain =
  (schema): Reader =>
  (text) => ({ written: JSON.parse(text), read: schema.parse(JSON.parse(text)) });

const signed =
  (type): Reader =>
  (text, keyring) => ({
    written: JSON.parse(Buffer.from(JSON.parse(text).payload, "base64").toString()),
    read: verify(type, Buffer.from(text), keyring).value,
  });

/** A configuration is strict, so to be read at all is to be read whole. */
const config =
  (schema): Reader =>
  (text) => ({ written: { problems: [] }, read: { problems: readConfig(Buffer.from(text), schema).problems ?? [] } });

const signedTypes = [...Object.values(records), ...Object.values(reportTypes), verdictType, questionType, answerType];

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
  ...Object.fromEntries(signedTypes.map((type) => [type.payloadType, signed(type)])),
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
  "rollout hint": plain(hint),
  tick: plain(tick),
  "copy of an export"(text, keyring) {
    const { data } = verify(records.advisoryPart, Buffer.from(text), keyring).value;
    const [, only] = String(gunzipSync(Buffer.from(data, "base64"))).split("\n");
    return { written: [JSON.parse(only)], read: unpackCopy([data], "later").map(({ json }) => JSON.parse(json)) };
  },
  "settings with a wave": signed(records.clusterSettings),
  "interrupted rollout": signed(records.entry),
  "archived rollout"(text, keyring) {
    const { path, entry } = JSON.parse(text);
    return { written: path, read: keptEntryPath(verify(records.entry, Buffer.from(entry), keyring).value, true) };
  },
  "signed entry": signed(records.entry),
  "replayed entry": signed(records.entry),
  /** What a spent signature is archived under must follow from its file and its bytes for good. */
  "archived signature"(text) {
    const { file, bytes, signature, paths } = JSON.parse(text);
    const [id] = signatureIdsOf({ bytes: Buffer.from(bytes), signatures: [{ bytes: Buffer.from(signature) }] });
    return { written: true, read: paths.includes(spentSignaturePath({ id, file: fileHash(file) })) };
  },
  "hold notes": plain(holdNotes),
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
  "archived revocation": signed(records.revocation),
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
  const [text, anyId] = ["a.b", new Proxy({}, { get: () => "a.b" })];
  const [cluster, target, hash] = [text, text, text];
  return {
    records: Object.fromEntries(Object.entries(records).map(([name, it]) => [name, `${it.store} ${it.key(anyId)}`])),
    hold: secretNames.hold(
      holdKey({ entry: { value: entry({ ...file, names: [] }) }, settings: { value: settings() } }),
    ),
    // The first three files of samples hold these two in place of `records`, so they never grow.
    catalog: {
      keyList: records.keyList.key(),
      cluster: records.clusterSettings.key({ cluster }),
      revocation: records.revocation.key({ target }),
      revocations: records.revocation.filter(),
      indexPart: records.indexPart.key({ source: text, part: 1 }),
      file: records.entry.key(file),
      files: fileFilter({ ...file, below: false }),
    },
    state: {
      cluster: records.clusterStatus.key({ cluster, shard: 1 }),
      exported: records.exportedFile.key({ ...file, export: "gke" }),
      delayed: records.delayedFile.key(file),
      node: records.nodeInventory.key({ cluster: "c", node: text, part: 0 }),
      nodes: records.nodeInventory.filter(cluster),
      tracing: records.tracing.key({ cluster }),
      census: records.census.key({ cluster, part: 1 }),
      nodeUse: records.nodeUse.key({ cluster: "c", node: text }),
      useHistory: records.useHistory.key({ cluster, hash: "1" }),
      use: records.nodeUse.filter(cluster).replace("nodes", "1"),
      findings: records.findings.key({ cluster }),
      build: records.build.key({ hash }),
      workerSettings: records.workerSettings.key(),
      claimedTick: records.claimedTick.key({ name: text }),
      archive: records.eventsArchived.key(),
      runtimeArchive: records.runtimeEventsArchived.key(),
      merged: records.revocationsMerged.key(),
      kept: records.keptRevocation.key({ target }),
      image: records.cachedImage.key({ hash }),
      notice: records.expiryNotice.key({ hash }),
    },
    secrets: Object.fromEntries(
      Object.entries(secretNames).map(([name, it]) => [
        name,
        typeof it === "function" ? it(name === "file" ? file : text) : it,
      ]),
    ),
    deadLetterHeaders,
    revocation: revocationPath({ target: "a", generation: 1 }),
    history: idOfHistory({ workload, container: "c" }),
    build: idOfBuild(goBuild("a", { b: "v1" })),
  };
}
