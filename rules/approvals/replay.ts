import { limits } from "../../schemas/limits.ts";
import type { Entry, Verdict } from "../../schemas/records/catalog.ts";
import type { Approval, SeenSignature } from "../../schemas/records/signatures.ts";
import { hashOf, namesIn, versionsIn } from "../catalog/candidates.ts";
import { unique } from "../text/order.ts";
import { approvalProblems, approvalsOf, describeApprovers, missingFrom, type Quorum, withApprovals } from "./quorum.ts";

// A signature covers neither a path nor a time. So an entry remembers the signatures that have been beside its
// versions, and those are spent when their version is replaced, undone or deleted.

type Remembering = Pick<Entry, "signatures">;

/** A job may sign an unchanged file at every run. The oldest signatures are then spent early. */
const maxSeen = 3 * limits.signaturesPerFile;

/** The entry with the signatures that it must remember. `verdict` is the one that led to it, with no spent signature. */
export function withSeenSignatures(entry: Entry, previous: Remembering | undefined, verdict?: Verdict): Entry {
  const newest = versionsIn(entry).at(-1);
  const uploads = [entry.refusal?.upload, entry.undone, newest?.upload].flatMap((it) => it ?? []);
  const approvals = [newest, verdict?.content, verdict?.refusal].flatMap((it) => approvalsOf(it));
  const accepted = new Set([...acceptedIn(previous), ...approvals.map(({ signature }) => signature)]);
  const beside = uploads.flatMap(({ sha256, signatures = [] }) =>
    sha256 ? signatures.map((id) => ({ id, sha256 })) : [],
  );
  const earlier = (previous?.signatures ?? []).filter(
    ({ id, sha256 }) => uploads.some((it) => it.sha256 === sha256) && !beside.some((it) => it.id === id),
  );
  const seen = [...new Map([...earlier, ...beside].map((it) => [it.id, it])).values()]
    .slice(-maxSeen)
    .map((it) => ({ ...it, accepted: accepted.has(it.id) || undefined }));
  return { ...entry, signatures: seen.length > 0 ? seen : undefined };
}

/** Those that count for a file whatever has become of them elsewhere. */
export function acceptedIn(entry: Remembering | undefined): string[] {
  return (entry?.signatures ?? []).filter(({ accepted }) => accepted).map(({ id }) => id);
}

/** Those of a file's current version. A copy of it may use them. */
export function currentIn(entry: Entry): SeenSignature[] {
  const hash = hashOf(versionsIn(entry).at(-1));
  return (entry.signatures ?? []).filter(({ accepted, sha256 }) => accepted && sha256 === hash);
}

/** Those that may follow a file that is moved. */
export function movableIn({ signatures = [], undone }: Entry): SeenSignature[] {
  return signatures.filter(({ accepted, sha256 }) => accepted && sha256 !== undone?.sha256);
}

/** A deleted file's rollout holds versions whose signatures are spent. It goes on only if an operator has restored the file. */
export function resumable(previous: Entry, { content }: Verdict): Entry {
  const [approvals, accepted] = [approvalsOf(content), acceptedIn(previous)];
  const isRestored = previous.step?.action === "restored" && approvals.some((it) => accepted.includes(it.signature));
  return approvals.length === 0 || isRestored ? previous : { ...previous, interrupted: undefined };
}

export function spentBetween(previous: Remembering | undefined, next: Entry): string[] {
  const standing = (next.signatures ?? []).filter(({ sha256 }) => sha256 !== next.undone?.sha256);
  const all = [...(previous?.signatures ?? []), ...(next.signatures ?? [])].map(({ id }) => id);
  return unique(all).filter((id) => !standing.some((it) => it.id === id));
}

/** The verdict as it would have been without these signatures. */
export function withoutSpent(verdict: Verdict, spent: readonly Approval[], quorum: Quorum): Verdict {
  const { content, refusal } = verdict;
  const [version, given] = [content ?? refusal, approvalsOf(content ?? refusal)];
  if (!version || spent.length === 0) return verdict;
  const left = given.filter(({ signature }) => !spent.some((it) => it.signature === signature));
  const missing = missingFrom(left, quorum);
  if (!missing) return { ...verdict, [content ? "content" : "refusal"]: { ...version, ...withApprovals(left) } };

  const replay = {
    message: `the signature of ${describeApprovers(spent)} is a replay: this version has been replaced or deleted since it was made`,
    remedy:
      "To go back on purpose, sign it again, after adding a comment if the key is RSA or Ed25519. Or run hallpass rollout restore.",
  };
  const [oldCount] = approvalProblems(given, [], quorum);
  const others = refusal?.problems.filter(({ message }) => message !== oldCount?.message) ?? [];
  const onlyFault = left.length > 0 && (!refusal || refusal.missingApprovals?.onlyFault === true);
  return {
    ...verdict,
    content: undefined,
    refusal: {
      upload: version.upload,
      problems: [...approvalProblems(left, [replay], quorum), ...others],
      names: refusal?.names ?? namesIn(content ? [content] : []),
      ...withApprovals(left),
      missingApprovals: { ...missing, onlyFault },
      replayed: spent.map(({ signature }) => signature),
    },
  };
}
