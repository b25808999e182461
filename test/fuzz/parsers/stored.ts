import { draftLease, readLease } from "../../../agents/cluster/state/replica-lease.ts";
import { draftSecret, readSecret, secretNames } from "../../../agents/cluster/state/secrets.ts";
import { describeLoss } from "../../../cli/fleet/narrowing-text.ts";
import { liveObject } from "../../../clients/kubernetes/resources.ts";
import { bucketEvents } from "../../../functions/runtime/triggers.ts";
import { objectAt } from "../../../rules/archive/layout.ts";
import { packLines, parseHead, unpackLines } from "../../../rules/archive/lines.ts";
import { sign, verify } from "../../../rules/catalog/envelope.ts";
import { noImpact } from "../../../rules/preview/impact.ts";
import { records } from "../../../schemas/nats/records.ts";
import { fileOfKey, subjects } from "../../../schemas/nats/subjects.ts";
import { answerType } from "../../../schemas/records/preview.ts";
import { now } from "../../support/objects.ts";
import { makeKeys } from "../../support/signing.ts";
import { asBytes, type Parser } from "./parser.ts";

const keys = makeKeys();
const file = { source: "a", path: "b.yaml" };

export const stored: Record<string, Parser> = {
  "a catalog key": {
    seeds: [records.entry.key({ source: "a", path: "b c/é.yaml" })],
    parse: (bytes) => fileOfKey(String(bytes)),
  },
  "a signed record": {
    seeds: [sign(records.keyList, { generation: 1, keys: [] }, keys.signer)],
    parse: (bytes) => verify(records.keyList, bytes, keys.keyring),
  },
  "what a signed record says": {
    seeds: [{ generation: 1, keys: [] }],
    parse: (value) => verify(records.keyList, sign(records.keyList, value, keys.signer), keys.keyring),
  },
  "a cluster's answer to a preview": {
    seeds: [
      { problem: "a" },
      {
        impact: {
          ...noImpact,
          refusedCount: 2,
          refused: [{ kind: "Pod", namespace: "n", name: "p", mode: "warn", allowlistNow: "a", differences: ["b"] }],
          leaving: [{ ...file, allowlists: ["a"] }],
        },
      },
    ],
    parse(value) {
      const answer = { cluster: "a", id: "3b241101-e2bb-4255-8caf-4136c566a962", finding: value };
      const { finding } = verify(answerType, sign(answerType, answer, keys.signer), keys.keyring).value;
      return describeLoss("a", { files: [], ...finding });
    },
  },
  "a bucket's notification": {
    seeds: [
      { Records: [{ eventVersion: "2.1", s3: { bucket: { name: "b" }, object: { key: "a+b%2F%C3%A9.yaml" } } }] },
    ],
    parse: (value) =>
      bucketEvents.decode(
        { subject: subjects.s3Events, data: asBytes(value) },
        { config: { sources: [{ name: "s", url: "s3://b" }] } },
      ),
  },
  "an archived object": {
    seeds: [packLines(['{"id":"a"}']), '{"type":"io.hallpass.runtime-batch.v1","data":{}}\n'],
    parse: (bytes) => unpackLines("a", bytes, parseHead),
  },
  "an archived object's path": {
    seeds: ["runtime/date=2027-01-01/cluster=a/1200-7.jsonl.gz"],
    parse: (bytes) => objectAt(String(bytes)),
  },
  "a cluster's notes on a file": {
    seeds: [
      {
        version: 1,
        ...file,
        floor: { generation: 1, keyId: "k" },
        claims: [{ name: "a", uid: "u" }],
        failedNames: ["a"],
      },
    ],
    parse: (notes) => readSecret(draftSecret(secretNames.file(file), { notes })).notes,
  },
  "a cluster's tags of a revoked image": {
    seeds: [{ version: 1, revokedAt: now, tags: ["docker.io/library/agent:1"] }],
    parse: (learned) => readSecret(draftSecret(secretNames.revocation("a"), { learned })).learned,
  },
  "a replica's Lease": {
    seeds: [draftLease("a", { version: 1, loaded: "5", rejected: ["b"] }, 10_000, now)],
    parse: (lease) => readLease(liveObject.catch({ metadata: {} }).parse(lease)),
  },
};
