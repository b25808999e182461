import { annotation } from "../../schemas/kubernetes/markers.ts";
import { shortTime } from "../allowlist/expiry.ts";
import type { AnyOf } from "../allowlist/patterns.ts";
import { exemptionMeanings } from "../grants/meanings.ts";
import { unique } from "../text/order.ts";
import { type Gain, grant, type Versions } from "./gain.ts";
import { describeText, isCovered } from "./texts.ts";

/** Where, by whom and for how long it may be used. */
export function termGains(versions: Versions): Gain[] {
  return [places, holders, expiry, sidecar, connections, devices, strictness].flatMap((find) => find(versions));
}

function inScope(may: string, since?: string): Gain {
  return { gravity: "scope", may, since };
}

function added(noun: string, next: AnyOf | undefined, previous: AnyOf | undefined, { budget }: Versions): string[] {
  const members = next?.members.filter((it) => !isCovered(it, previous?.members ?? [], budget)) ?? [];
  return members.map((it) => describeText(noun, it));
}

function places(versions: Versions): Gain[] {
  const { next, previous } = versions;
  const gained = (list: "namespaces" | "serviceAccounts", noun: string) => {
    if (previous && !previous.terms[list]) return [];
    return next.terms[list] ? added(noun, next.terms[list], previous?.terms[list], versions) : [`any ${noun}`];
  };
  const accounts = previous || next.terms.serviceAccounts ? gained("serviceAccounts", "service account") : [];
  return [
    ...gained("namespaces", "namespace").map((it) => inScope(`run in ${it}`)),
    ...accounts.map((it) => inScope(`run as ${it}`)),
  ];
}

function holders(versions: Versions): Gain[] {
  const [next, previous] = [versions.next.terms.requesters, versions.previous?.terms.requesters];
  if (!next || previous?.items.includes("*")) return [];
  if (next.items.includes("*")) return [inScope("be created by anyone", "everyone is a holder")];
  const [users, groups] = [
    added("name", next.users, previous?.users, versions),
    added("name", next.groups, previous?.groups, versions),
  ];
  return unique([...users, ...groups]).map((name) => {
    const kind = !groups.includes(name) ? "user" : users.includes(name) ? "user or group" : "group";
    return inScope(`be created by a ${kind} with ${name}`, "that is a new holder");
  });
}

function expiry({ next: { terms }, previous }: Versions): Gain[] {
  const before = previous?.terms.expiresAt;
  if (before === undefined) return [];
  const may = `be admitted after ${shortTime(before)}`;
  if (terms.expiresAt === undefined) return [inScope(may, "the allowlist has no expiry")];
  if (terms.expiresAt > before) return [inScope(may, `the allowlist expires later, at ${shortTime(terms.expiresAt)}`)];
  if (!terms.admitsAfterExpiry || previous?.terms.admitsAfterExpiry) return [];
  return [inScope("be admitted after the allowlist expires", `${annotation.onExpiry} is warn`)];
}

function sidecar({ next: { terms }, previous }: Versions): Gain[] {
  if (terms.sidecar === (previous?.terms.sidecar ?? false)) return [];
  if (terms.sidecar) return [inScope("be anyone's pod", "a sidecar's allowlist has no holders")];
  return [inScope("be admitted as a whole", "the allowlist is no longer a sidecar's")];
}

function connections({ next, previous }: Versions): Gain[] {
  if (next.terms.noConnect || previous?.terms.noConnect === false) return [];
  return [inScope("be entered with exec, attach or port-forward", `${annotation.noConnect} is false`)];
}

function devices(versions: Versions): Gain[] {
  return added("device", versions.next.terms.devices, versions.previous?.terms.devices, versions).map((device) =>
    grant(`ask for ${device}`, exemptionMeanings.get("hallpass-devices")),
  );
}

const restrictions = [
  ["exact", "differ in any field that GKE's format leaves out", "the allowlist is not exact"],
  ["strict", "run images by their names, with arguments in any order", "the allowlist is not strict"],
] as const;

function strictness({ next, previous }: Versions): Gain[] {
  return restrictions
    .filter(([term]) => previous?.terms[term] && !next.terms[term])
    .map(([, may, since]) => ({ gravity: "code", may, since }));
}
