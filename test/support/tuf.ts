import { Metadata } from "@tufjs/models";
import { KeyPair } from "@tufjs/repo-mock/dist/key.js";
import * as metadata from "@tufjs/repo-mock/dist/metadata.js";
import { collectTargets } from "@tufjs/repo-mock/dist/target.js";
import { serve } from "./http.ts";

// The mock's entry point loads nock, which would intercept the requests of later test files in this worker.

/** A TUF repository on loopback. A test may change `files`, and `sign` signs metadata again with some fields changed. */
export async function tufRepository(content: string, name = "trusted_root.json") {
  const key = new KeyPair();
  const targets = metadata.createTargetsMeta(collectTargets([{ name, content: Buffer.from(content) }]), key);
  const snapshot = metadata.createSnapshotMeta(targets, key);
  const root = JSON.stringify(metadata.createRootMeta(key));
  const files = {
    "/timestamp.json": JSON.stringify(metadata.createTimestampMeta(snapshot, key)),
    "/snapshot.json": JSON.stringify(snapshot),
    "/targets.json": JSON.stringify(targets),
    [`/targets/${name}`]: content,
  };
  function sign(text: string, changes: object) {
    const { signed } = JSON.parse(text);
    const changed = Metadata.fromJSON(signed._type, { signed: { ...signed, ...changes }, signatures: [] });
    changed.sign((data) => key.sign(data));
    return JSON.stringify(changed);
  }
  const answer = ({ url }) => (url.pathname in files ? [200, files[url.pathname]] : [404]);
  return { ...(await serve(answer)), root, files, sign, answer };
}
