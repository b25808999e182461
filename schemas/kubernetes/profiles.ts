/** A profile is the set of constraints that a workload must keep to, unless an allowlist exempts it. */
export const profileNames = ["standard", "autopilot", "baseline", "restricted"] as const;
export type ProfileName = (typeof profileNames)[number];
export const defaultProfile: ProfileName = "standard";

/** What happens to a workload that no allowlist admits: it is refused, the client is warned, or it is only recorded. */
export const modes = ["enforce", "warn", "audit"] as const;
export type Mode = (typeof modes)[number];

/** Webhooks whose additions to a pod are known. */
export const injectorNames = ["eks", "aks"] as const;
export type InjectorName = (typeof injectorNames)[number];

/** Installers and providers whose users in `kube-system` are known. */
export const addonPresets = ["kubeadm", "eks", "aks"] as const;
export type AddonPreset = (typeof addonPresets)[number];
