import type {
  AppArmorEntry,
  ContainerEntry,
  VolumeEntry,
  WorkloadAllowlist,
} from "../../schemas/documents/allowlist.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import { type Allowlist, admitsVolumes, entryLists } from "../allowlist/compiled.ts";
import { isNamePattern, isPattern } from "../allowlist/patterns.ts";
import { isGkeExemption } from "../constraints/profiles.ts";
import { unique } from "../text/order.ts";

/** Google's reference requires an image. With this one, only a listed digest matches. */
const noImage = "^$";

/** An allowlist in GKE's own terms. What this takes from its limits is for `objectionTo` to judge. */
export function gkeDocument(allowlist: Allowlist): WorkloadAllowlist {
  const { apiVersion, kind, minGKEVersion, matchingCriteria: criteria } = allowlist.document;
  return {
    apiVersion,
    kind,
    // GKE supports no other annotation, and marks what a synchronizer owns with labels.
    metadata: { name: allowlist.name, annotations: { [annotation.noConnect]: String(allowlist.terms.noConnect) } },
    minGKEVersion,
    exemptions: exemptionsOnGke(allowlist),
    matchingCriteria: {
      ...criteria,
      securityContext: withProfile(
        criteria.securityContext && { appArmorProfile: criteria.securityContext.appArmorProfile },
      ),
      initContainers: criteria.initContainers?.map(containerFor),
      containers: criteria.containers?.map(containerFor),
      volumes: criteria.volumes?.filter(admitsVolumes).map(volumeFor),
    },
    containerImageDigests: digestsFor(allowlist),
  };
}

/** A name that we do not know grants nothing here, so it must not get the chance to there. */
export function exemptionsOnGke({ exemptions }: Allowlist): string[] {
  return [...exemptions].filter(isGkeExemption);
}

function containerFor(entry: ContainerEntry): ContainerEntry {
  const named = ({ name }: { name?: string } = {}) => (name ? { name: anchored(name, isNamePattern) } : undefined);
  return {
    ...entry,
    image: anchored(entry.image ?? noImage),
    args: entry.args?.map((arg) => anchored(arg)),
    env: entry.env && unique(entry.env.map(({ name }) => name)).map((name) => ({ name: anchored(name) })),
    envFrom: entry.envFrom
      ?.map((it) => ({ configMapRef: named(it.configMapRef), secretRef: named(it.secretRef) }))
      .filter(({ configMapRef, secretRef }) => configMapRef ?? secretRef),
    securityContext: withProfile(entry.securityContext),
  };
}

function volumeFor({ configMap, gcePersistentDisk, ...volume }: VolumeEntry): VolumeEntry {
  return {
    ...volume,
    configMap: configMap && { ...configMap, name: configMap.name && anchored(configMap.name, isNamePattern) },
    gcePersistentDisk: gcePersistentDisk && { ...gcePersistentDisk, pdName: undefined },
  };
}

/** GKE's schema has one spelling of the profile's name. */
function withProfile<Context extends { appArmorProfile?: AppArmorEntry }>(context: Context | undefined) {
  if (!context?.appArmorProfile) return context;
  const { type, localhostProfile, localHostProfile } = context.appArmorProfile;
  return { ...context, appArmorProfile: { type, localhostProfile: localhostProfile || localHostProfile || undefined } };
}

/** GKE looks for a digest only in this list, as bare hex. So one that an `image` names is added to it. */
function digestsFor(allowlist: Allowlist): WorkloadAllowlist["containerImageDigests"] {
  const rules = entryLists.flatMap((list) => allowlist[list]);
  const listed = [...new Set(rules.map(({ entry }) => entry.name))].flatMap((containerName) => {
    const images = rules.filter(({ entry }) => entry.name === containerName).map(({ image }) => image);
    const named = images.map(({ literal }) => literal?.digest);
    // The list serves every entry of that name, and so it could mix two versions. Only an exact allowlist has waived that.
    const shared = allowlist.terms.exact || new Set(named).size === 1 ? named.filter(isDigest) : [];
    const digests = unique([...(images[0]?.digests ?? []), ...shared]).map((it) => it.slice(-64));
    return digests.length > 0 ? { containerName, imageDigests: digests } : [];
  });
  return listed.length > 0 ? listed : undefined;
}

function isDigest(text: string | undefined): text is string {
  return /^sha256:[0-9a-f]{64}$/.test(text ?? "");
}

/** What can loosen a pattern's own `^` or `$`: an alternative, the flag `m`, a repeat, a quotation, or no `$` at all. */
const mayMatchPart = /\||\(\?\w*m|^\^[*?{]|\\Q|\\\$$|(?<!\$|[^\\]\.\*)$/;

/** Here a pattern must match the whole text. GKE promises that only by its anchors, and `^a|b$` is found in `abc`. */
function anchored(text: string, isRegex = isPattern): string {
  return isRegex(text) && mayMatchPart.test(text) ? `^(?:${text})$` : text;
}
