import type { Keyring } from "../../../rules/catalog/keys.ts";
import type { Policy } from "../../../rules/tracing/policy.ts";
import { policiesIn } from "../../../rules/tracing/read.ts";
import type { TracingAssignment } from "../../../schemas/messages/node-api.ts";
import type { Gateway } from "../runtime/gateway.ts";
import { VerifiedFiles } from "../runtime/verified-files.ts";

export class VerifiedPolicies extends VerifiedFiles<Policy> {
  constructor(root: Keyring, gateway: Pick<Gateway, "post">) {
    super(root, gateway, policiesIn);
  }

  async namedBy({ keys, files, policies }: TracingAssignment): Promise<Policy[]> {
    const [verified, wanted] = [await this.named(keys, files), new Set(policies)];
    return files.flatMap((hash) => verified.get(hash)?.items ?? []).filter(({ id }) => wanted.has(id));
  }
}
