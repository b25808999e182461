import * as z from "zod";
import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { type Draft, resources } from "../../../clients/kubernetes/resources.ts";
import type { Allowlist } from "../../../rules/allowlist/compiled.ts";
import { readAllowlist } from "../../../rules/allowlist/read.ts";
import { parseJson } from "../../../rules/catalog/envelope.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { collect } from "../../../rules/collect.ts";
import { revokedAllowlist } from "../../../schemas/cluster-state.ts";
import { managedByLabel, syncMarkerPrefix } from "../../../schemas/markers.ts";
import type { AgentContext } from "../context.ts";
import type { StoredCatalog } from "../state/stored-catalog.ts";
import type { Write } from "./writes.ts";

const label = `${syncMarkerPrefix}revoked`;
const secretData = z.object({ allowlist: z.string() });

/** Keeps a Secret for each revoked allowlist, so that the next leader knows its pods after its file has changed or gone. */
export class RevokedAllowlists {
  readonly secrets: Reflector<Allowlist | undefined>;

  constructor({ api, config, log }: AgentContext, onChange: () => void) {
    const resource = { ...resources.secrets, namespace: config.namespace };
    this.secrets = new Reflector({ api, log, resource, labelSelector: label, read: readSecret, onChange });
  }

  get kept(): Allowlist[] {
    return collect([...this.secrets.items.values()], ({ value }) => value);
  }

  /** Only a lifting deletes one, since a revocation is missing for a while when its key is withdrawn. */
  writes(revoked: readonly Allowlist[], { revocations }: StoredCatalog): Write[] {
    const { secrets } = this;
    const puts = revoked.filter(({ name }) => !secrets.items.get(secretName(name))?.value);
    const lifted = collect([...revocations.values()], ({ value }) =>
      value.lifted ? secretName(value.target) : undefined,
    );
    return [
      ...puts.map((it) => ({ subject: secretName(it.name), run: () => secrets.put(draftSecret(it)) })),
      ...lifted
        .filter((name) => secrets.items.has(name))
        .map((name) => ({ subject: name, run: () => secrets.delete(name) })),
    ];
  }
}

function secretName(allowlist: string): string {
  return `hallpass-revoked-${sha256(allowlist).slice(0, 32)}`;
}

function draftSecret({ name, document }: Allowlist): Draft {
  return {
    metadata: { name: secretName(name), labels: { [label]: "v1", [managedByLabel]: "hallpass" } },
    data: { allowlist: Buffer.from(JSON.stringify({ version: 1, document })).toString("base64") },
  };
}

/** One that cannot be read counts as missing. */
function readSecret({ metadata, data }: Draft): Allowlist | undefined {
  try {
    const bytes = Buffer.from(secretData.parse(data).allowlist, "base64");
    const read = readAllowlist(parseJson(revokedAllowlist, bytes, "a revoked allowlist").document);
    return !read.flaws && secretName(read.value.name) === metadata.name ? read.value : undefined;
  } catch {
    return undefined;
  }
}
