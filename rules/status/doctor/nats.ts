import { natsStorageRemedy } from "../../../schemas/errors.ts";
import { MiB } from "../../../schemas/limits.ts";
import { unique } from "../../text/order.ts";
import { pluralize } from "../../text/printable.ts";
import { isOlder } from "./releases.ts";
import { fault, ok, sentence, someOf, unknown, type Verdict, warning, withRemedy, worstOf } from "./verdict.ts";

const oldestNats = "2.9.0";

export interface NatsServer {
  address: string;
  /** Why it gave no greeting. */
  error?: string;
  version?: string;
  hasJetStream?: boolean;
  /** Why its version must not be in a cluster. */
  unsafe?: string;
}

/** `refusal` is why the command could not log in. */
export function judgeConnection({ servers, refusal }: { servers: NatsServer[]; refusal?: string }): Verdict {
  const down = servers.filter(({ error }) => error !== undefined);
  if (down.length > 0) {
    return fault(
      `${down.length} of ${pluralize(servers.length, "server")} cannot be reached.`,
      "Check that NATS runs, that no firewall is in the way, and nats.url in the configuration.",
      down.map(({ address, error }) => `${address}: ${error}`),
    );
  }
  if (refusal !== undefined) {
    const remedy = /authorization|authentication/i.test(refusal)
      ? "Check nats.credentials and nats.observer, and that NATS has been reloaded since accounts.conf changed."
      : "Check the files under nats in the configuration, and that the certificate is current and names this host.";
    return fault(`It answers, but the connection failed: ${sentence(refusal)}`, remedy);
  }
  if (!servers.some(({ hasJetStream }) => hasJetStream))
    return fault(
      "JetStream is off.",
      "Add jetstream to the server's configuration. If it has it, see its log: a full disk turns it off.",
    );
  return ok(`Connected to ${someOf(servers.map(({ address }) => address))}.`);
}

export function judgeNatsVersion(servers: NatsServer[]): Verdict {
  const versions = unique(servers.flatMap(({ version }) => version ?? []));
  const problems = servers.flatMap(({ address, version, unsafe }) => {
    if (version === undefined) return unknown(`${address} did not answer.`, "See the check nats.");
    if (unsafe) return fault(...withRemedy(unsafe, "Upgrade it."));
    return isOlder(version, oldestNats)
      ? fault(`${address} is version ${version}.`, `Upgrade it to ${oldestNats} or later.`)
      : [];
  });
  return worstOf(problems, ok(`NATS ${versions.join(" and ")}.`));
}

export function judgeStreams(
  streams: { name: string; exists: boolean; hasLeader: boolean; offline: string[] }[],
): Verdict {
  const missing = streams.filter(({ exists }) => !exists).map(({ name }) => name);
  if (missing.length > 0)
    return fault(
      `Streams are missing: ${someOf(missing)}.`,
      "Start a worker, which makes them. If one runs, see its log.",
    );
  const remedy = "Bring back the NATS servers that are down.";
  const leaderless = streams.filter(({ hasLeader }) => !hasLeader).map(({ name }) => name);
  if (leaderless.length > 0) return fault(`Streams have no leader: ${someOf(leaderless)}.`, remedy);
  const offline = unique(streams.flatMap(({ offline }) => offline));
  if (offline.length > 0) return fault(`The replicas on ${someOf(offline)} are offline.`, remedy);
  return ok(`All ${streams.length} streams are there.`);
}

/** The room below which a store is at fault, and below which it is warned of. The second is a fifth of a large one. */
export function roomWanted(usedBytes: number): { least: number; ample: number } {
  return { least: 32 * MiB, ample: Math.max(256 * MiB, usedBytes / 4) };
}

export interface StorageFacts {
  usedBytes: number;
  streams: { name: string; exists: boolean; usedBytes: number; limitBytes?: number; refusesWhenFull: boolean }[];
  /** Why a write failed. */
  refusal?: string;
  /** What the streams that are missing must reserve, if NATS cannot give it. */
  unreservableBytes?: number;
  hasLeastRoom: boolean;
  hasAmpleRoom: boolean;
}

export function judgeStorage({
  usedBytes,
  streams,
  refusal,
  unreservableBytes,
  hasLeastRoom,
  hasAmpleRoom,
}: StorageFacts): Verdict {
  const [{ least, ample }, holds] = [roomWanted(usedBytes), `It holds ${inMiB(usedBytes)}`];
  const remedy = natsStorageRemedy;
  if (unreservableBytes)
    return fault(`It cannot reserve the ${inMiB(unreservableBytes)} that the streams need.`, remedy);
  if (refusal !== undefined) return fault(`${holds}, and did not store a message: ${sentence(refusal)}`, remedy);
  if (!hasLeastRoom) return fault(`${holds}, and has room for less than ${inMiB(least)} more.`, remedy);
  // A key-value bucket refuses most records from seven eighths on, and the largest somewhat sooner.
  const [full, filling] = [filledBeyond(0.85, streams), filledBeyond(0.7, streams)];
  if (full.length > 0) return fault("A stream has used its share of the disk.", remedy, full);
  if (filling.length > 0) return warning("A stream has used most of its share of the disk.", remedy, filling);
  const unlimited = streams.filter(({ exists, limitBytes }) => exists && !limitBytes).map(({ name }) => name);
  if (unlimited.length > 0) {
    return warning(
      `Streams have no limit in bytes, and can take the catalog's room: ${someOf(unlimited)}.`,
      `Start a worker of this release, which sets one unless you removed it. If one runs: ${remedy}`,
    );
  }
  if (!hasAmpleRoom) return warning(`${holds}, and has room for less than ${inMiB(ample)} more.`, remedy);
  return ok(`${holds}, and its limit leaves room for at least ${inMiB(ample)} more.`);
}

/** The other streams are meant to fill, and then let their oldest messages go. */
function filledBeyond(part: number, streams: StorageFacts["streams"]): string[] {
  return streams.flatMap(({ name, usedBytes, limitBytes, refusesWhenFull }) =>
    refusesWhenFull && limitBytes && usedBytes > part * limitBytes
      ? `${name} holds ${inMiB(usedBytes)} of ${inMiB(limitBytes)}.`
      : [],
  );
}

function inMiB(bytes: number): string {
  return `${Math.ceil(bytes / MiB)} MiB`;
}
