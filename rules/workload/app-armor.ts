import type { AppArmorEntry } from "../../schemas/documents/allowlist.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import type { Workload } from "./workload.ts";

// A profile is handled as one string: `RuntimeDefault`, `Unconfined` or `Localhost/NAME`.

export const appArmorAnnotation = "container.apparmor.security.beta.kubernetes.io/";

/** The profile that the kubelet will pick. */
export function appArmorOf(workload: Workload, container: Container): string {
  return profileName(namedProfileOf(workload, container));
}

/** The container's field, then its annotation, then the pod's field. */
export function namedProfileOf(
  workload: Workload,
  container: Container,
): { type: string; localhostProfile?: string } | undefined {
  const own = container.securityContext?.appArmorProfile ?? annotatedProfile(workload, container);
  return own ?? workload.spec.securityContext?.appArmorProfile;
}

/** What the legacy annotation says, as the field would. */
export function annotatedProfile({ annotations }: Workload, { name }: Container): AppArmorEntry | undefined {
  const legacy = annotations[appArmorAnnotation + name];
  if (legacy === "unconfined") return { type: "Unconfined" };
  if (legacy?.startsWith("localhost/"))
    return { type: "Localhost", localhostProfile: legacy.slice("localhost/".length) };
  return legacy === "runtime/default" ? { type: "RuntimeDefault" } : undefined;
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
