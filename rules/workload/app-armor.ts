import type { AppArmorEntry } from "../../schemas/allowlist.ts";
import type { Container } from "../../schemas/workload.ts";
import type { Workload } from "./workload.ts";

// A profile is handled as one string: `RuntimeDefault`, `Unconfined` or `Localhost/NAME`.

export const appArmorAnnotation = "container.apparmor.security.beta.kubernetes.io/";

/** The profile that the kubelet will pick: the container's field, then its annotation, then the pod's field. */
export function appArmorOf(workload: Workload, container: Container): string {
  const own = container.securityContext?.appArmorProfile;
  if (own) return profileName(own);
  const legacy = workload.annotations[appArmorAnnotation + container.name];
  if (legacy === "unconfined") return "Unconfined";
  if (legacy?.startsWith("localhost/")) return `Localhost/${legacy.slice("localhost/".length)}`;
  if (legacy === "runtime/default") return "RuntimeDefault";
  return profileName(workload.spec.securityContext?.appArmorProfile);
}

/** With no profile, the runtime applies its default. */
export function profileName(profile?: { type: string; localhostProfile?: string; localHostProfile?: string }): string {
  if (profile?.type === "Localhost") return `Localhost/${profile.localhostProfile ?? profile.localHostProfile ?? ""}`;
  return profile?.type ?? "RuntimeDefault";
}

/** What an allowlist must say to admit a profile. */
export function profileEntry(name: string): AppArmorEntry | undefined {
  if (name.startsWith("Localhost/")) return { type: "Localhost", localhostProfile: name.slice("Localhost/".length) };
  return name === "Unconfined" ? { type: "Unconfined" } : undefined;
}
