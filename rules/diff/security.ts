import type { ContainerRule } from "../allowlist/compiled.ts";
import { appArmor } from "../constraints/app-armor.ts";
import { capabilities } from "../constraints/capabilities.ts";
import { sharedHostNamespaces } from "../constraints/host-namespaces.ts";
import { privilege } from "../constraints/privilege.ts";
import { capabilityMeaning, fieldMeaning } from "../grants/look-up.ts";
import { printable } from "../text/printable.ts";
import { droppedCapability } from "../workload/capabilities.ts";
import { hostNamespaces } from "../workload/workload.ts";
import { type Gain, grant, type Versions } from "./gain.ts";

export function hostNamespaceGains({ next, previous }: Versions): Gain[] {
  const [now, before] = [next.document.matchingCriteria, previous?.document.matchingCriteria];
  const { exemption } = sharedHostNamespaces;
  const gains = hostNamespaces
    .filter((field) => now[field] && !before?.[field])
    .map((field) => grant(`use ${field}`, fieldMeaning([field], true), { exemption, fields: [[field]] }));
  if (before?.hostUsers !== false || now.hostUsers === false) return gains;
  return [
    ...gains,
    grant("leave out hostUsers: false", fieldMeaning(["hostUsers"], true), { fields: [["hostUsers"]] }),
  ];
}

export function fsGroupGains({ next, previous }: Versions): Gain[] {
  const [now, before] = [next, previous].map(
    (it) => it?.document.matchingCriteria.securityContext?.fsGroupChangePolicy,
  );
  if (before === undefined || now === before) return [];
  const may = now ? `have the fsGroupChangePolicy ${now}` : "have any fsGroupChangePolicy";
  return [grant(may, undefined, { fields: [["securityContext", "fsGroupChangePolicy"]] })];
}

export function securityContextGains(rule: ContainerRule, old: ContainerRule | undefined): Gain[] {
  const [now, before] = [rule.entry.securityContext, old?.entry.securityContext];
  const gains = [
    ...addedCapabilityGains(rule.addedCapabilities, old?.addedCapabilities ?? new Set()),
    ...keptCapabilityGains(now?.capabilities?.drop ?? [], before?.capabilities?.drop ?? []),
  ];
  if (now?.privileged && !before?.privileged) {
    const { exemption } = privilege;
    gains.unshift(
      grant("be privileged", fieldMeaning(["privileged"], true), {
        exemption,
        fields: [["securityContext", "privileged"]],
      }),
    );
  }
  if (![old?.appArmor ?? "RuntimeDefault"].some((it) => it === rule.appArmor || it === "Unconfined")) {
    const meaning = fieldMeaning(["appArmorProfile", "type"], rule.appArmor);
    const more = { exemption: meaning && appArmor.exemption, fields: [["securityContext", "appArmorProfile"]] };
    gains.push(grant(`have the AppArmor profile ${printable(rule.appArmor)}`, meaning, more));
  }
  return gains;
}

export function addedCapabilityGains(added: ReadonlySet<string>, before: ReadonlySet<string>): Gain[] {
  const { exemption } = capabilities;
  return [...added]
    .filter((name) => !before.has(name) && !before.has("ALL"))
    .map((name) =>
      grant(`add the capability ${printable(name)}`, capabilityMeaning(name), {
        exemption,
        fields: [["securityContext", "capabilities", name]],
      }),
    );
}

/** What had to be dropped, and need not be now. */
export function keptCapabilityGains(dropped: readonly string[], before: readonly string[]): Gain[] {
  const names = new Set(dropped.map(droppedCapability));
  return before
    .map(droppedCapability)
    .filter((name) => !names.has(name) && !names.has("ALL"))
    .map((name) => ({
      gravity: "pod",
      may:
        name === "ALL" ? "keep its default capabilities, and not drop ALL" : `keep the capability ${printable(name)}`,
    }));
}
