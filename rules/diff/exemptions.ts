import type { Allowlist, ContainerRule } from "../allowlist/compiled.ts";
import { constraints, profiles } from "../constraints/profiles.ts";
import { exemptionMeanings } from "../grants/meanings.ts";
import { printable } from "../text/printable.ts";
import { type Gain, grant, type Versions } from "./gain.ts";

const limitedBy = (what: "value" | "container") =>
  [...constraints.values()].filter((it) => it.limitedBy === what).map(({ exemption }) => exemption);

/** In `standard`, a file that is not exact covers these without listing them. */
const beyondGke = profiles.standard
  .map(({ exemption }) => exemption)
  .filter((exemption) => !profiles.autopilot.some((it) => it.exemption === exemption));

/** The ports, sysctls and so on that `hallpass.io/limits` bounds. */
export function limitGains({ next, previous }: Versions): Gain[] {
  return limitedBy("value").flatMap((exemption) => {
    // That a file is not exact is a gain by itself.
    if (!(previous && !previous.terms.exact ? mayUse(next, exemption) : next.exemptions.has(exemption))) return [];
    const [now, before] = [next.terms.limits.get(exemption), previous?.terms.limits.get(exemption)];
    const couldUse = previous !== undefined && mayUse(previous, exemption);
    if (couldUse && !before) return [];
    const values = now && [...now].filter((value) => !couldUse || !before?.has(value));
    if (values?.length === 0) return [];
    const what = values ? `for ${printable(values.join(", "), 2000)}` : "without a limit";
    return grant(`use ${exemption} ${what}`, exemptionMeanings.get(exemption), { exemption });
  });
}

/** The exemptions that `hallpass.io/limits` gives to entries by their names. */
export function entryExemptionGains(rule: ContainerRule, old: ContainerRule | undefined, versions: Versions): Gain[] {
  const has = (allowlist: Allowlist | undefined, it: ContainerRule | undefined, exemption: string) =>
    it && allowlist?.exemptions.has(exemption) && (allowlist.terms.limits.get(exemption)?.has(it.entry.name) ?? true);
  return limitedBy("container")
    .filter((exemption) => has(versions.next, rule, exemption) && !has(versions.previous, old, exemption))
    .map((exemption) => grant(`use ${exemption}`, exemptionMeanings.get(exemption), { exemption }));
}

function mayUse({ exemptions, terms }: Allowlist, exemption: string): boolean {
  return exemptions.has(exemption) || (!terms.exact && beyondGke.includes(exemption));
}
