import type * as z from "zod";
import { writeDocuments } from "../../rules/documents/write.ts";
import { bucketSchemes } from "../../schemas/config/bucket-providers.ts";
import type { sourceConfig } from "../../schemas/config/source-config.ts";
import { keyFiles, layout } from "./layout.ts";

export interface FirstSettings {
  natsUrl: string;
  source: z.input<typeof sourceConfig>;
}

/** A working configuration. Each line that starts with `#~` is a setting, which works once that mark is taken off. */
export function configTemplate({ natsUrl, source }: FirstSettings): string {
  const indented = (value: unknown) => writeDocuments([value]).trimEnd().replace(/^/gm, "  ");
  return `# Hallpass's pipeline. Paths are relative to this file, and a running worker takes up changes by itself.
# To use a setting that starts with #~, delete that mark and the space after it.
version: 1

nats:
${indented({ url: natsUrl })}
  ca: ${layout.authority}
  credentials: ${layout.pipelineCredentials}
  # A read-only credential, for status, events and your own subscribers.
  observer: ${layout.observerCredentials}
  # Copies of each stream, fixed when it is created. Durability needs three servers.
  #~ replicas: 3

# To replace the signing key: hallpass keys rotate
keys:
  root: ${keyFiles.root}
  list: ${keyFiles.list}
  signing: ${keyFiles.signing}

# Where allowlists come from: url (${bucketSchemes.map((it) => `${it}://BUCKET/FOLDER`).join(" or ")}), a local folder, or git: { url, ref, folder }.
sources:
${indented([source])}
    # Each file needs FILE.sigstore.json beside it, from one of these keys or keyless identities.
    #~ signedBy:
    #~   - { name: security, key: cosign/security.pub }
    #~   - { name: alice, identity: alice@example.com, issuer: "https://accounts.google.com" }
    # How many of them must have signed it. Further signatures are FILE.ANYTHING.sigstore.json.
    #~ approvals: 2
    # name, digest (only verified digests admit an image) or signature (they must be signed too).
    #~ admitImagesBy: digest
    # What becomes of a file with a digest that cannot be checked: warn or refuse.
    #~ uncheckedDigests: refuse
    # How long a cluster keeps a version that its workloads would lose. 0 turns this off.
    #~ hold: 24h
    # The groups that get a new version first, and how long it bakes in each. Other clusters come last.
    #~ waves:
    #~   - { groups: [canary], bake: 30m }

# Where revocations, spent signatures and the audit trail are kept: url or folder. Workers on several machines need a bucket.
archive:
  folder: archive

# The only registries that the pipeline contacts, and who must have signed their images.
#~ registries:
#~   - host: registry.example.com
#~     signedBy:
#~       - repository: vendor/*
#~         keys: [cosign/vendor.pub]
#~ dockerConfig: docker/config.json

# Copies of the verified allowlists, for GKE Autopilot clusters to sync from.
# GKE enforces less of a generated allowlist, so one is copied only if the export has "waive: [exact]".
#~ exports:
#~   - name: autopilot
#~     url: gs://example-verified-allowlists

# The next three apply to the whole organisation. A group or a cluster may have its own as well.
# What may be installed. A file must be approved at every level that has this setting.
#~ approvedPaths: [gke://*]
# What is installed with no AllowlistSynchronizer.
#~ alwaysInstall: [cni/*]
# Limits on the allowlists below a path, whatever they say themselves.
#~ bindings:
#~   - path: teams/payments/*
#~     namespaces: [payments]
#~     registries: [registry.example.com/payments]

#~ groups:
#~   - name: canary
#~   - name: production
#~     approvedPaths: [cni/*, teams/*]

# For cdk deploy. It creates each S3 bucket that is not listed here, and one in place of each folder.
#~ aws:
#~   existingBuckets: []
#~   alarmEmail: platform@example.com

# To add one: hallpass cluster add NAME
clusters: []
`;
}

export const ignoredByGit = `# Secrets, and NATS's data.
*.key
*.nk
*.password
accounts.conf
data/
`;
