/** The API group of both custom resources. It is Google's, so that vendors' files and charts work unchanged. */
export const gkeGroup = "auto.gke.io";
export const gkeApiVersion = "auto.gke.io/v1";

/** Annotations on an allowlist. */
export const annotation = {
  namespaces: "hallpass.io/namespaces",
  serviceAccounts: "hallpass.io/service-accounts",
  requesters: "hallpass.io/requesters",
  expires: "hallpass.io/expires",
  onExpiry: "hallpass.io/on-expiry",
  limits: "hallpass.io/limits",
  reason: "hallpass.io/reason",
  exact: "hallpass.io/exact",
  free: "hallpass.io/free",
  strict: "hallpass.io/strict",
  sidecar: "hallpass.io/sidecar",
  patterns: "hallpass.io/patterns",
  devices: "hallpass.io/devices",
  noConnect: "autopilot.gke.io/no-connect",
} as const;

export const ownAnnotationPrefix = "hallpass.io/";
export const imageSourcePrefix = "hallpass.io/image-source.";

/** On a pod: the only allowlist to try. */
export const matchingAllowlistLabel = "cloud.google.com/matching-allowlist";

/** What the cluster agent puts on the objects that it writes. Reading a dumped allowlist takes these off again. */
export const managedByLabel = "app.kubernetes.io/managed-by";
export const synchronizerLabelPrefix = "auto.gke.io/managed-by-synchronizer-";
export const syncMarkerPrefix = "sync.hallpass.io/";
export const viewAnnotation = { source: `${syncMarkerPrefix}source`, path: `${syncMarkerPrefix}path` } as const;

/** On a pod: end a denial with an allowlist that would admit it. */
export const generateAllowlistAnnotation = "cloud.google.com/generate-allowlist";

/** On the API server's copy of a static pod. Anyone can write it, so alone it proves nothing. */
export const mirrorAnnotation = "kubernetes.io/config.mirror";

/** On a pod or a namespace: `"false"` keeps it out of every node's scope. */
export const observeAnnotation = "hallpass.io/observe";
/** On the API server's copy of a static pod: the UID that the static pod has on its node. */
export const staticHashAnnotation = "kubernetes.io/config.hash";

/** On a pod, and followed by a container's name: the CDI devices that it asks for. */
export const devicesPrefix = "hallpass.io/devices.";

/** On a pod: devices that the container runtime itself gives to its containers. */
export const cdiPrefix = "cdi.k8s.io/";

/** The RuntimeClass, and its handler, under which a container gets those devices. */
export const runtimeClass = "hallpass";
