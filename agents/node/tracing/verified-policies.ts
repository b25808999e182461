import { tryOpen } from "../../../rules/catalog/envelope.ts";
import { type Keyring, keyringOf, sha256 } from "../../../rules/catalog/keys.ts";
import { fileId } from "../../../rules/sync/paths.ts";
import type { Policy } from "../../../rules/tracing/policy.ts";
import { policiesIn } from "../../../rules/tracing/read.ts";
import { records } from "../../../schemas/catalog.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { nodeRoutes, policiesReply, type TracingOrders } from "../../../schemas/node-api.ts";
import type { Gateway } from "../gateway.ts";
/** The policies that the gateway names, as far as they verify from the root key down. None goes back a generation. */
export class VerifiedPolicies {
  /** Why some file was not taken. */
  problems: string[] = [];
  readonly #root: Keyring;
  readonly #gateway: Pick<Gateway, "post">;
  #keys: { generation: number; keyring: Keyring } = { generation: 0, keyring: new Map() };
  /** By the hash of their entry. */
  #files = new Map<string, { keyId: string; policies: Policy[] }>();
  /** By file id. */
  readonly #newest = new Map<string, { generation: number; keyId: string }>();

  constructor(root: Keyring, gateway: Pick<Gateway, "post">) {
    this.#root = root;
    this.#gateway = gateway;
  }

  async namedBy({ keys, files, policies }: TracingOrders): Promise<Policy[]> {
    this.problems = [];
    if (files.length > 0) this.#takeKeys(keys);
    const named = new Set(files);
    this.#files = new Map(
      [...this.#files].filter(([hash, { keyId }]) => named.has(hash) && this.#keys.keyring.has(keyId)),
    );

    for (const missing = new Set(files.filter((hash) => !this.#files.has(hash))); missing.size > 0; ) {
      const { entries } = await this.#gateway.post(nodeRoutes.policies, { files: [...missing] }, policiesReply);
      const answered = entries.filter((text) => missing.delete(sha256(text)));
      if (answered.length === 0)
        throw new HallpassError("unavailable", "the policies changed while they were being fetched");
      for (const text of answered) this.#takeEntry(text);
    }
    const wanted = new Set(policies);
    return files.flatMap((hash) => this.#files.get(hash)?.policies ?? []).filter(({ id }) => wanted.has(id));
  }

  #takeKeys(text = ""): void {
    const list = tryOpen(records.keyList, Buffer.from(text), this.#root)?.value;
    if (!list) this.problems.push("the gateway's list of keys is not signed by this node's root key");
    else if (list.generation > this.#keys.generation)
      this.#keys = { generation: list.generation, keyring: keyringOf(list) };
  }

  #takeEntry(text: string): void {
    const { keyring } = this.#keys;
    const entry = tryOpen(records.entry, Buffer.from(text), keyring);
    if (!entry) return void this.problems.push("a file of policies is not signed by the pipeline");
    const [{ value, keyId }, id] = [entry, fileId(entry.value)];
    const [newest, { policies, flaws }] = [this.#newest.get(id), policiesIn(value)];
    if (newest && keyring.has(newest.keyId) && value.generation < newest.generation)
      return void this.problems.push(`${id} is older than a version that this node has had`);
    if (flaws.length > 0) this.problems.push(`${id} has a policy that this node cannot read. Upgrade the node agent`);
    this.#newest.set(id, { generation: value.generation, keyId });
    if (policies.length > 0 || flaws.length === 0) this.#files.set(sha256(text), { keyId, policies });
  }
}
