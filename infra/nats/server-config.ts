import { inboxPrefix, subjects } from "../../schemas/subjects.ts";

export interface NatsServerPlan {
  listen: string;
  storeDir: string;
  /** Public NKeys. */
  pipeline: string;
  clusters: readonly { name: string; nkey: string }[];
  /** For MinIO, which cannot use an NKey. */
  notifierPassword: string;
}

export const notifierUser = "notifier";

/**
 * A nats-server configuration. Permissions alone cannot confine a client, which may aim a reply at any subject in its
 * account. So each cluster, and the bucket's notifier, gets an account with nothing in it but what it imports.
 */
export function natsServerConfig({ listen, storeDir, pipeline, clusters, notifierPassword }: NatsServerPlan): string {
  const accountOf = (cluster: string) => `CLUSTER_${cluster}`;
  const readers = clusters.map(({ name }) => accountOf(name));
  const updates = subjects.catalogUpdates(">");
  const fromPipeline = (subject: string) => ({ account: "PIPELINE", subject });

  const accounts = {
    PIPELINE: {
      jetstream: "enabled",
      users: [{ nkey: pipeline }],
      exports: [
        { service: subjects.s3Events, accounts: ["NOTIFIER"] },
        // An export with an empty list of accounts would be public.
        ...(readers.length > 0
          ? [
              { service: subjects.catalogRead, accounts: readers },
              { stream: updates, accounts: readers },
            ]
          : []),
      ],
    },
    NOTIFIER: {
      users: [
        { user: notifierUser, password: notifierPassword, permissions: permit([subjects.s3Events], ["_INBOX.>"]) },
      ],
      imports: [{ service: fromPipeline(subjects.s3Events) }],
    },
    ...Object.fromEntries(
      clusters.map(({ name, nkey }) => [
        accountOf(name),
        {
          users: [{ nkey, permissions: permit([subjects.catalogRead], [updates, `${inboxPrefix(name)}.>`]) }],
          imports: [{ service: fromPipeline(subjects.catalogRead) }, { stream: fromPipeline(updates) }],
        },
      ]),
    ),
  };
  return `${JSON.stringify({ listen, jetstream: { store_dir: storeDir }, accounts }, null, 2)}\n`;
}

function permit(publish: string[], subscribe: string[]) {
  return { publish: { allow: publish }, subscribe: { allow: subscribe } };
}
