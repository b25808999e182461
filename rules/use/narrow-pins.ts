import type { CountedContainer } from "../../schemas/records/workload-summary.ts";
import { isRecord, textAt, valueAt } from "../documents/values.ts";
import { normalized, type Pinned } from "../exact/pinned.ts";
import { rewrite } from "../exact/rewrite.ts";
import { isSameImage } from "../images/reference.ts";

/** The strategic merge patch for one container. */
export interface ContainerPatch {
  name: string;
  securityContext?: { privileged?: null; capabilities: { add: string[] | null; drop?: string[] } };
  volumeMounts?: { mountPath: string; readOnly?: true; $patch?: "delete" }[];
}

/** A version that an exact allowlist pins, as it will be once its workload has been patched. */
export function narrowVersion(
  version: Pinned,
  patches: readonly { container: CountedContainer; patch: ContainerPatch }[],
  droppedVolumes: readonly string[],
): Pinned {
  const narrowed = rewrite(version, ({ path: [list, item, below], value }) => {
    if (!item || below || !isRecord(value)) return value;
    if (list?.name === "volumes") return droppedVolumes.includes(item.name) ? undefined : value;
    const image = textAt(value, ["image"]);
    const found = patches.find(
      ({ container }) =>
        container.pass?.list === list?.name &&
        container.name === item.name &&
        (image === undefined || isSameImage(image, container.image)),
    );
    return found ? patched(value, found.patch) : value;
  });
  return normalized(narrowed);
}

function patched(container: Pinned, { securityContext, volumeMounts = [] }: ContainerPatch): Pinned {
  const mounts = [container.volumeMounts]
    .flat()
    .filter(isRecord)
    .flatMap((mount) => {
      const change = volumeMounts.find(({ mountPath }) => mountPath === mount.mountPath);
      return change?.$patch ? [] : { ...mount, ...change };
    });
  const merged = (path: string[], change: object | undefined) => Object.assign({}, valueAt(container, path), change);
  const capabilities = merged(["securityContext", "capabilities"], securityContext?.capabilities);
  return {
    ...container,
    securityContext: { ...merged(["securityContext"], securityContext), capabilities },
    volumeMounts: mounts,
  };
}
