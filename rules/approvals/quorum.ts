import type { Problem } from "../../schemas/problem.ts";
import type { Content } from "../../schemas/records/catalog.ts";
import type { Approval, Approver, MissingApprovals, SignedBy } from "../../schemas/records/signatures.ts";
import { unique } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import { namesOf, signerOf, type TrustedSigner } from "./signers.ts";

/** Who may approve a source's files, and how many of them must. With no signer, none is needed. */
export interface Quorum {
  fileSigners: readonly TrustedSigner[];
  approvals: number;
}

type Approved = Pick<Content, "approvals" | "signedBy">;

/** An entry from release 0.1.0 names only a key. */
export function approvalsOf({ approvals, signedBy }: Approved = {}): Approval[] {
  return approvals ?? (signedBy === undefined ? [] : [{ name: signedBy, signedBy, signature: "" }]);
}

/** As they are stored. */
export function withApprovals(approvals: Approval[]): Approved {
  return { signedBy: approvals[0]?.signedBy, approvals: approvals.length > 0 ? approvals : undefined };
}

export function approversOf(version: Approved | undefined): Approver[] {
  const all = approvalsOf(version).map(({ name, signedBy, certificate }) => ({
    name,
    signedBy,
    issuer: certificate?.issuer,
  }));
  return [...new Map(all.map((it) => [JSON.stringify(it), it])).values()];
}

/** An identity that a pattern matched says more than the pattern does. */
export function approverNames(approvers: readonly Approver[]): string[] {
  return unique(approvers.map(({ name, signedBy }) => printable(name.startsWith("^") ? signedBy : name, 1000)));
}

export function describeApprovers(approvers: readonly Approver[]): string {
  return listed(approverNames(approvers), "and");
}

function describeMissing({ count, from }: Omit<MissingApprovals, "onlyFault">): string {
  if (count >= from.length) return listed(from, "and");
  return count === 1 ? listed(from, "or") : `${count} of ${listed(from, "and")}`;
}

function listed(names: string[], conjunction: string): string {
  const shown = names.slice(0, 10).map((name) => printable(name, 500));
  if (names.length > shown.length) shown.push(`${names.length - shown.length} more`);
  return [shown.slice(0, -1).join(", "), shown.at(-1)].filter(Boolean).join(` ${conjunction} `);
}

export function missingFrom(
  given: readonly Approval[],
  { fileSigners, approvals }: Quorum,
): Omit<MissingApprovals, "onlyFault"> | undefined {
  const names = namesOf(given);
  if (fileSigners.length === 0 || names.length >= approvals) return undefined;
  return { count: approvals - names.length, from: namesOf(fileSigners).filter((name) => !names.includes(name)) };
}

/** Why a file has too few approvals, if it has. `faults` are those of its other signatures, which matter only then. */
export function approvalProblems(given: readonly Approval[], faults: Problem[], quorum: Quorum): Problem[] {
  const missing = missingFrom(given, quorum);
  if (!missing) return [];
  if (quorum.approvals === 1) {
    const remedy = "Put its signature beside it: cosign sign-blob --bundle FILE.sigstore.json FILE";
    return faults.length > 0 ? faults : [{ message: "the file is not signed", remedy }];
  }
  const by = given.length > 0 ? `, from ${describeApprovers(given)}` : "";
  const count = {
    message: `the file has ${quorum.approvals - missing.count} of the ${quorum.approvals} approvals that it needs${by}, and waits for ${describeMissing(missing)}`,
    remedy: "Each signs it with: cosign sign-blob --bundle FILE.NAME.sigstore.json FILE",
  };
  return [count, ...faults];
}

/** A version's approvals under today's signers, and their names. */
export function stillApproving(version: Approved, { fileSigners }: Quorum): Approval[] {
  return approvalsOf(version).flatMap((approval) => {
    const signer = signerOf(approval, fileSigners);
    return signer ? { ...approval, name: signer.name } : [];
  });
}

/** Whether a version has lost a signer that it needs. One that merely has too few for a higher number has not. */
export function hasLostSigner(version: Approved, isTrusted: (signed: SignedBy) => boolean, needed: number): boolean {
  const all = approvalsOf(version);
  return namesOf(all.filter(isTrusted)).length < Math.min(needed, namesOf(all).length);
}
