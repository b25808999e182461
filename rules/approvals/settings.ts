import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { fieldsOf, type SignerConfig } from "../../schemas/config/signers.ts";
import type { FieldError, FieldErrorDetail, FieldPath } from "../../schemas/problem.ts";
import { canonicalHost, repositoryOf } from "../images/repository.ts";
import { pluralize, printable } from "../text/printable.ts";
import { identityFault } from "./identity.ts";
import type { Quorum } from "./quorum.ts";
import { namesOf } from "./signers.ts";

/** What is wrong with a configuration's signers, as far as can be told without their files. */
export function signerFieldErrors({ sources, registries }: PipelineConfig): FieldError[] {
  const hosts = registries.map(({ host }) => canonicalHost(host));
  const ofSources = sources.flatMap(({ signedBy = [], approvals }, at) => {
    const approvers = signedBy.map(fieldsOf).map(({ name, key, identity }) => name ?? key ?? identity);
    const fault = approvals === undefined ? undefined : tooFew(new Set(approvers).size, approvals);
    return [...identityErrors(signedBy, ["sources", at, "signedBy"]), ...placed(fault, ["sources", at, "approvals"])];
  });
  const ofRegistries = registries.flatMap(({ signedBy }, at) =>
    signedBy.flatMap(({ keys, signatureRepository: name }, rule) => {
      const [path, fault] = [
        ["registries", at, "signedBy", rule],
        name === undefined ? undefined : repositoryFault(name, hosts),
      ];
      return [...identityErrors(keys, [...path, "keys"]), ...placed(fault, [...path, "signatureRepository"])];
    }),
  );
  return [...ofSources, ...ofRegistries];
}

function identityErrors(signers: SignerConfig[], path: FieldPath): FieldError[] {
  return signers
    .map(fieldsOf)
    .flatMap(({ identity }, at) => (identity ? placed(identityFault(identity), [...path, at, "identity"]) : []));
}

function placed(fault: FieldErrorDetail | undefined, path: FieldPath): FieldError[] {
  return fault ? [{ ...fault, path }] : [];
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
