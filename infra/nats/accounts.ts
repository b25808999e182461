import { append } from "../../rules/collections/lists.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import { accountStatistics } from "../../schemas/nats/server.ts";
import { directRead, inboxPrefix, streams, subjects } from "../../schemas/nats/subjects.ts";

export interface NatsUsers {
  /** Public NKeys. */
  pipeline: string;
  observer: string | undefined;
  clusters: readonly { name: string; nkey: string }[];
  /** For MinIO, which cannot use an NKey. */
  notifierPassword: string;
}

/** A client of the pipeline's account. */
interface Guest {
  account: string;
  user: object;
  /** The subjects that it may send requests to, and those that it may hear. */
  asks: string[];
  hears: string[];
  /** What NATS itself answers, in the guest's own account. */
  asksServer?: string[];
  inbox: string;
}

export const notifierUser = "notifier";

/**
 * The `accounts` of a nats-server configuration. Permissions alone cannot confine a client, which may aim a reply at any
 * subject in its account. So each guest gets an account with nothing in it but what it imports.
 */
export function natsAccounts(users: NatsUsers): string {
  const guests = guestsOf(users);
  const accounts = {
    PIPELINE: {
      jetstream: "enabled",
      users: [{ nkey: users.pipeline }],
      exports: [...exportsTo(guests, "service"), ...exportsTo(guests, "stream")],
    },
    ...Object.fromEntries(guests.map((guest) => [guest.account, accountOf(guest)])),
  };
  return `accounts: ${JSON.stringify(accounts, null, 2)}\n`;
}

function guestsOf({ observer, clusters, notifierPassword }: NatsUsers): Guest[] {
  const notifier = { user: notifierUser, password: notifierPassword };
  const observed = [streams.catalog, streams.state, streams.events, streams.runtimeEvents, streams.deadLetters].map(
    directRead,
  );
  return [
    { account: "NOTIFIER", user: notifier, asks: [subjects.s3Events], hears: [], inbox: "_INBOX" },
    ...(observer
      ? [
          {
            account: "OBSERVER",
            user: { nkey: observer },
            asks: observed,
            asksServer: [accountStatistics],
            hears: [subjects.events("*", "*"), subjects.runtimeEvents("*")],
            inbox: "_INBOX",
          },
        ]
      : []),
    ...clusters.map(({ name, nkey }) => ({
      account: `CLUSTER_${name}`,
      user: { nkey },
      // With a wildcard here, a cluster could make up subjects, each with a backlog of its own.
      asks: [
        subjects.catalogRead,
        ...Object.values(reportTypes).map(({ subject }) => subject(name)),
        subjects.previewAnswers(name),
      ],
      hears: [subjects.catalogUpdates(">")],
      inbox: inboxPrefix(name),
    })),
  ];
}

/** Each export names its guests. One with an empty list would be public. */
function exportsTo(guests: Guest[], kind: "service" | "stream"): object[] {
  const bySubject = new Map<string, string[]>();
  for (const { account, asks, hears } of guests) {
    for (const subject of kind === "service" ? asks : hears) append(bySubject, subject, account);
  }
  return [...bySubject].map(([subject, accounts]) => ({ [kind]: subject, accounts }));
}

function accountOf({ user, asks, asksServer = [], hears, inbox }: Guest): object {
  const from = (subject: string) => ({ account: "PIPELINE", subject });
  return {
    users: [
      {
        ...user,
        permissions: { publish: { allow: [...asks, ...asksServer] }, subscribe: { allow: [...hears, `${inbox}.>`] } },
      },
    ],
    imports: [
      ...asks.map((subject) => ({ service: from(subject) })),
      ...hears.map((subject) => ({ stream: from(subject) })),
    ],
  };
}
