import { earlierVersionOf, publishStep } from "../../functions/rollouts/change.ts";
import { versionsIn } from "../../rules/catalog/candidates.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { restored, undone } from "../../rules/catalog/steps.ts";
import { allowlist, yaml } from "./objects.ts";
import { steppedPipeline } from "./pipeline.ts";

export const textOf = (version: string) => yaml(allowlist({ entry: { args: [version] } }));
const nameOf = (hash) => ["v1", "v2", "v3"].find((version) => sha256(textOf(version)) === hash);

/** A stepped pipeline whose one source requires signatures. Its versions are `v1` to `v3`. */
export async function signedSource(connection, settings) {
  const it = await steppedPipeline(connection, settings);
  await it.reconcile();
  const { files } = it.bucket;
  const signatureAt = (path, name) => `${path}${name ? `.${name}` : ""}.sigstore.json`;

  /** Changes the bucket, and tells nobody. `signatures` are by the middle of their names, and replace all others. */
  function put(path: string, version?: string, signatures = {}) {
    for (const name of [...files.keys()]) if (name.startsWith(path)) files.delete(name);
    if (version) files.set(path, textOf(version));
    for (const [name, text] of Object.entries(typeof signatures === "string" ? { "": signatures } : signatures))
      files.set(signatureAt(path, name), text);
  }

  /** The newest version in force, and then why the bucket's is not. */
  async function state(path = "a.yaml") {
    const entry = await it.entry(path);
    const { refusal } = entry ?? {};
    const why = refusal && (refusal.replayed ? "replay" : refusal.missingApprovals?.onlyFault ? "waiting" : "refused");
    return [nameOf(versionsIn(entry ?? {}).at(-1)?.upload.sha256) ?? "none", why].filter(Boolean).join(" ");
  }

  async function step(path, decide) {
    const author = { by: "ops", reason: "", at: it.clients.now() };
    const result = await publishStep({ source: "main", path }, (entry) => decide(entry, author), it.clients);
    await it.drain();
    return typeof result === "string" ? result : state(path);
  }

  return {
    ...it,
    put,
    state,
    async publish(path: string, version?: string, signatures = {}) {
      put(path, version, signatures);
      await it.drain(it.hint(path));
      return state(path);
    },
    async addSignature(path: string, name: string, text?: string) {
      await it.upload(signatureAt(path, name), text);
      return state(path);
    },
    restore: (path = "a.yaml") => step(path, restored),
    undo: (path = "a.yaml") =>
      step(path, async (entry, author) =>
        undone(entry, { earlier: await earlierVersionOf(entry, it.clients) }, author),
      ),
  };
}
