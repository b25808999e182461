import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { fieldsOf, type SignerConfig } from "../../schemas/config/signers.ts";
import type { FieldError, FieldErrorDetail } from "../../schemas/problem.ts";
import { FieldErrors } from "../documents/problems.ts";
import { canonicalHost, repositoryOf } from "../images/repository.ts";
import { unique } from "../text/order.ts";
import { pluralize, printable } from "../text/printable.ts";
import { identityFault } from "./identity.ts";
import type { Quorum } from "./quorum.ts";
import { namesOf } from "./signers.ts";

/** What is wrong with a configuration's signers, as far as can be told without their files. */
export function signerFieldErrors({ sources, registries }: PipelineConfig): FieldError[] {
  const [errors, hosts] = [new FieldErrors(), registries.map(({ host }) => canonicalHost(host))];
  errors.each("sources", sources, ({ signedBy = [], approvals }, source) => {
    source.each("signedBy", signedBy, checkIdentity);
    const approvers = unique(signedBy.map(fieldsOf).map(({ name, key, identity }) => name ?? key ?? identity));
    if (approvals !== undefined) report(tooFew(approvers.length, approvals), source.at("approvals"));
  });
  errors.each("registries", registries, ({ signedBy }, registry) =>
    registry.each("signedBy", signedBy, ({ keys, signatureRepository: name }, rule) => {
      rule.each("keys", keys, checkIdentity);
      if (name !== undefined) report(repositoryFault(name, hosts), rule.at("signatureRepository"));
    }),
  );
  return errors.refusals;
}

function checkIdentity(signer: SignerConfig, errors: FieldErrors): void {
  const { identity } = fieldsOf(signer);
  if (identity) report(identityFault(identity), errors.at("identity"));
}

function report(fault: FieldErrorDetail | undefined, errors: FieldErrors): void {
  if (fault) errors.refuse(fault.message, fault.remedy);
}

/** Of a repository that holds signatures. `hosts` are the registries that may be asked. */
export function repositoryFault(name: string, hosts: readonly string[]): FieldErrorDetail | undefined {
  const repository = /@|:[^/]*$/.test(name) ? undefined : repositoryOf(name);
  if (!repository) return { message: "it is not a repository", remedy: "Write HOST/PATH, with no scheme and no tag." };
  if (hosts.includes(repository.host)) return undefined;
  return {
    message: `its registry, ${printable(repository.host)}, is not among those to ask`,
    remedy: "Add it to registries in the configuration, or to verify with --registry.",
  };
}

/** What only the keys themselves show. */
export function quorumFault({ fileSigners, approvals }: Quorum): FieldErrorDetail | undefined {
  const names = fileSigners.map(({ id }) => namesOf(fileSigners.filter((it) => it.id === id)));
  const twice = names.find(({ length }) => length > 1);
  if (twice) return { message: `${printable(twice.join(" and "), 400)} are the same signer`, remedy: "List it once." };
  return approvals > 1 ? tooFew(namesOf(fileSigners).length, approvals) : undefined;
}

function tooFew(approvers: number, approvals: number): FieldErrorDetail | undefined {
  if (approvals <= approvers) return undefined;
  return {
    message: `no file could get ${pluralize(approvals, "approval")} from ${pluralize(approvers, "different signer")}`,
    remedy: "Add signers, or ask for fewer approvals. A pattern is one signer, however many identities it matches.",
  };
}
