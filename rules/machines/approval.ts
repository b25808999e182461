import { isDeepStrictEqual } from "node:util";
import type { Machine, RequestedIdentity, SigningRequest } from "../../schemas/kubernetes/machines.ts";
import {
  certificateUsages,
  clientSigner,
  machineGroup,
  machineUserPrefix,
  maxLifetimeSeconds,
} from "../../schemas/kubernetes/machines.ts";
import { printable } from "../text/printable.ts";

/** What the cluster has of the machine that a request names. */
interface Standing {
  machine: Machine | undefined;
  hasNode: boolean;
}

interface Ruling {
  isApproved: boolean;
  reason: string;
}

const approved = (reason: string): Ruling => ({ isApproved: true, reason });
const denied = (reason: string): Ruling => ({ isApproved: false, reason });

/** Nothing, for a request that is not for a machine's user. */
export function machineNamedBy({ signerName }: SigningRequest, { subject }: RequestedIdentity): string | undefined {
  const [, user] = subject.find(([type, value]) => type === "CN" && value.startsWith(machineUserPrefix)) ?? [];
  return signerName === clientSigner ? user?.slice(machineUserPrefix.length) : undefined;
}

export function decideSigningRequest(
  request: SigningRequest,
  identity: RequestedIdentity,
  name: string,
  { machine, hasNode }: Standing,
): Ruling {
  if (!machine) return denied(`there is no Machine named ${printable(name)}`);
  const user = machineUserPrefix + name;
  const fault = faultIn(request, identity, user);
  return fault ? denied(fault) : ruleOnSender(request, user, machine, hasNode);
}

function faultIn(
  { usages, expirationSeconds }: SigningRequest,
  { subject, extensions, isSigned, isPlain }: RequestedIdentity,
  user: string,
): string | undefined {
  const names = subject.map((pair) => pair.join("=")).sort();
  if (!isPlain) return "the request must be one PEM block, with its names in UTF-8";
  if (!isSigned) return "the request is not signed by its own key";
  if (!isDeepStrictEqual(names, [`CN=${user}`, `O=${machineGroup}`]))
    return `the subject must be only that name, and the organisation ${machineGroup}`;
  if (extensions.length > 0) return "the request may have no alternative names or other extensions";
  if (!isDeepStrictEqual(usages.toSorted(), certificateUsages))
    return `the usages must be exactly ${certificateUsages.join(" and ")}`;
  if (!(Number(expirationSeconds) <= maxLifetimeSeconds))
    return `expirationSeconds must be given, and at most ${maxLifetimeSeconds}`;
  return undefined;
}

function ruleOnSender(
  { username, groups }: SigningRequest,
  user: string,
  { name, node }: Machine,
  hasNode: boolean,
): Ruling {
  if (username === user && groups.includes(machineGroup)) return approved("its own user is renewing");
  if (node !== undefined && username === `system:node:${node}` && groups.includes("system:nodes"))
    return approved("its Node's kubelet is asking");
  if (!username.startsWith("system:bootstrap:") || !groups.includes("system:bootstrappers"))
    return denied(`${printable(username)} is not a bootstrap token, that user, or the kubelet of ${name}`);
  return node !== undefined && hasNode
    ? denied(`a bootstrap token cannot enrol ${name}, which already has the Node ${printable(node)}`)
    : approved("a bootstrap token is enrolling a machine that has no Node");
}
