import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import type { Draft } from "../../../clients/kubernetes/resources.ts";
import type { Allowlist } from "../../../rules/allowlist/compiled.ts";
import { withTerms } from "../../../rules/allowlist/lazy.ts";
import { readAllowlist } from "../../../rules/allowlist/read.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { collect } from "../../../rules/collections/lists.ts";
import { unique } from "../../../rules/text/order.ts";
import { syncMarkerPrefix } from "../../../schemas/kubernetes/markers.ts";
import { revokedAllowlist } from "../../../schemas/records/cluster-state.ts";
import type { CachePorts } from "../runtime/ports.ts";
import { deletesOf, type Write } from "../runtime/writes.ts";
import { jsonIn, ownSecret, secretsIn } from "../state/secret-data.ts";
import type { StoredCatalog } from "../state/stored-catalog.ts";

const label = `${syncMarkerPrefix}revoked`;

/** Keeps a Secret for each revoked allowlist, so that the next leader knows its pods after its file has changed or gone. */
export class RevokedAllowlists extends Reflector<Allowlist[] | undefined> {
  constructor(ports: CachePorts) {
    super(ports, { resource: secretsIn(ports.config.namespace), labelSelector: label }, readSecret);
  }

  get kept(): Allowlist[] {
    return collect(this.values(), (it) => it).flat();
  }

  /** Only a lifting deletes one, since a revocation is missing for a while when its key is withdrawn. */
  writes(revoked: readonly Allowlist[], { revocations }: StoredCatalog): Write[] {
    const puts = unique(revoked.map(({ name }) => name)).flatMap((name) => {
      const subject = secretName(name);
      if (this.get(subject)) return [];
      const [document, ...held] = revoked.filter((it) => it.name === name).map((it) => it.document);
      const allowlist = { version: 1, document, held };
      return { subject, run: () => this.put(ownSecret(subject, { allowlist }, { [label]: "v1" })) };
    });
    const lifted = new Set(collect([...revocations.values()], ({ value }) => value.lifted && secretName(value.target)));
    return [
      ...puts,
      ...deletesOf(
        [...this.items].filter(([name]) => lifted.has(name)),
        this,
      ),
    ];
  }
}

function secretName(allowlist: string): string {
  return `hallpass-revoked-${sha256(allowlist).slice(0, 32)}`;
}

/** One that cannot be read counts as missing. */
function readSecret(secret: Draft): Allowlist[] | undefined {
  try {
    const { document, held = [] } = jsonIn(secret, "allowlist", revokedAllowlist) ?? {};
    const [first, ...others] = collect([document, ...held], (it) => {
      const read = readAllowlist(it);
      return !read.fieldErrors && secretName(read.value.name) === secret.metadata.name ? read.value : undefined;
    });
    return first && [first, ...others.map((it) => withTerms(it, { held: {} }))];
  } catch {
    return undefined;
  }
}
