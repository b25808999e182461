import type { WorkloadAllowlist } from "../../schemas/documents/allowlist.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import { parseImage } from "../images/reference.ts";
import { fromContainers, mapContainers, type Workload } from "../workload/workload.ts";
import { nonEmpty } from "./entries.ts";

/** A workload with digests added to the images that have one in `digests`. */
export function withDigests(workload: Workload, digests: ReadonlyMap<string, string>): Workload {
  const pin = (container: Container) => {
    const digest = digests.get(container.image);
    return digest ? { ...container, image: `${container.image}@${digest}` } : container;
  };
  return { ...workload, spec: mapContainers(workload.spec, pin) };
}

/** Each container's digest. Listed, it matches from a mirror too. */
export function listedDigestsFor({ spec }: Workload): WorkloadAllowlist["containerImageDigests"] {
  return nonEmpty(
    fromContainers(spec, ({ name, image }) => {
      const [, hex] = /^sha256:([0-9a-f]{64})$/.exec(parseImage(image).digest ?? "") ?? [];
      return hex ? [{ containerName: name, imageDigests: [hex] }] : [];
    }),
  );
}
