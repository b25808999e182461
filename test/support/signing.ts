import { generateSigningKey, signKeyList } from "../../infra/keys/generate.ts";
import { sign, verify } from "../../rules/catalog/envelope.ts";
import { pipelineKeysFrom } from "../../rules/catalog/pipeline-keys.ts";
import { records } from "../../schemas/nats/records.ts";
import { allowlist } from "./objects.ts";

/** A root key and a pipeline key. Pass an earlier `root` and a higher `generation` to rotate. */
export function makeKeys({ root = generateSigningKey(), generation = 1, alsoTrust = [] } = {}) {
  const pipeline = generateSigningKey();
  const list = Buffer.from(signKeyList(root.privateKey, [pipeline.publicKey, ...alsoTrust], generation)).toString();
  const keys = pipelineKeysFrom({
    root: { name: "root.pub", text: root.publicKey },
    list: { name: "list.json", text: list },
    signing: { name: "pipeline.key", text: pipeline.privateKey },
  });
  const signed = (type, value) => verify(type, sign(type, value, keys.signer), keys.keyring);
  return { ...keys, pems: { root, pipeline }, sign: signed, entry: (fields) => signed(records.entry, entry(fields)) };
}

const upload = (generation: number) => ({
  version: `v${generation}`,
  sha256: `hash${generation}`,
  checkedAt: new Date(generation).toISOString(),
});

/** An entry with the allowlists in `names`, or a refusal, or both, or neither. */
export function entry({ path = "a.yaml", generation = 10, names = undefined, refused = false, ...rest }) {
  const documents = names?.map((name) => ({ kind: "WorkloadAllowlist", name, body: allowlist({ name }) }));
  const problems = [{ line: 3, field: "kind", message: "missing", remedy: "Add it." }];
  return {
    source: "main",
    path,
    generation,
    trust: "t1",
    content: documents && { upload: upload(generation), documents, warnings: [], images: [], requires: [] },
    refusal: refused ? { upload: upload(generation), problems, names: ["meant"] } : undefined,
    ...rest,
  };
}

export function settings(fields = {}) {
  return {
    cluster: "prod",
    generation: 1,
    sources: [
      { name: "main", prefix: "", default: true },
      { name: "vendors", bucket: "s3://shared", prefix: "vendors/", default: false },
    ],
    approvedPaths: [["gke://*"]],
    alwaysInstall: [],
    bindings: [],
    holds: [{ source: "main", ms: 1000, trust: "t1" }],
    ...fields,
  };
}

/** A source's trust settings, which by default require nothing. */
export function trusting(fields = {}) {
  return {
    kinds: ["WorkloadAllowlist"],
    admitImagesBy: "name",
    uncheckedDigests: "warn",
    fileSigners: [],
    approvals: 1,
    registries: [],
    imageRules: new Map(),
    ...fields,
  };
}

export function revocationOf(target: string, fields = {}) {
  return { target, generation: 10, lifted: false, reason: "CVE", by: "on-call", at: 10, related: [], ...fields };
}

/** One upload's content, with these documents. */
export function contentOf(generation: number, ...bodies) {
  const documents = bodies.map((body) => ({ kind: body.kind, name: body.metadata.name, body }));
  return { ...entry({ generation, names: [] }).content, documents };
}
