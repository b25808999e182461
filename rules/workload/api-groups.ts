/** Kubernetes' own groups that have a dot. Others end in `.k8s.io` too, and some of those make pods. */
const builtIn =
  /^(admissionregistration|apiextensions|apiregistration|(rbac\.)?authorization|authentication|certificates|coordination|discovery|events|(flowcontrol|internal)\.apiserver|networking|node|resource|scheduling|storage|storagemigration)\.k8s\.io$/;

/** Nothing, for the core group. */
export function groupOf(apiVersion: unknown): string {
  return typeof apiVersion === "string" ? apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/"))) : "";
}

export function isCustomGroup(group: string): boolean {
  return group.includes(".") && !builtIn.test(group);
}
