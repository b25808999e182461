const restarted = (value, more = {}) => ({
  spec: { template: { metadata: { annotations: { "kubectl.kubernetes.io/restartedAt": value }, ...more } } },
});
const time = "2027-01-15T12:00:00+01:00";
const fieldRef = (fieldPath) => ({ fieldRef: { fieldPath } });
const file = (fieldPath) => ({ downwardAPI: { items: [{ path: "f", ...fieldRef(fieldPath) }] } });

/** What makes a pod read its label `script` and its annotations `file` and `projected`. */
export const readsItself = {
  container: { env: [{ name: "A", valueFrom: fieldRef("metadata.labels['script']") }] },
  volumes: [
    { name: "a", ...file("metadata.annotations['file']") },
    { name: "b", projected: { sources: [file("metadata.annotations['projected']")] } },
  ],
};

export const readsItsLabels = { volumes: [{ name: "a", ...file("metadata.labels") }] };

/** Each is the object to patch, a merge patch, and whether that is harmless. */
export const updates = [
  ["pod/reader", { metadata: { labels: { other: "1" }, annotations: { script: "1" } } }, true],
  ["pod/reader", { metadata: { labels: { script: "1" } } }, false],
  ["pod/reader", { metadata: { annotations: { file: "1" } } }, false],
  ["pod/reader", { metadata: { annotations: { projected: "1" } } }, false],
  ["pod/reader", { metadata: { annotations: { "cdi.k8s.io/a": "example.com/a=b" } } }, false],
  ["pod/reader", { spec: { activeDeadlineSeconds: 5 } }, false],
  ["pod/labelled", { metadata: { labels: { other: "1" } } }, false],
  ["pod/labelled", { metadata: { annotations: { other: "1" } } }, true],
  ["deployment/reader", restarted(time), true],
  ["deployment/reader", restarted("2027-01-15T12:00:00.5Z"), true],
  ["deployment/reader", restarted(`${time}\n`), false],
  ["deployment/reader", restarted("now"), false],
  ["deployment/reader", restarted(time, { labels: { other: "1" } }), false],
  ["deployment/reader", restarted(time, { finalizers: ["example.com/a"] }), false],
  ["deployment/reader", { spec: { template: { spec: { nodeName: "a" } } } }, false],
  ["deployment/reader", { spec: { template: { metadata: { annotations: { other: "1" } } } } }, false],
  ["deployment/reader", { spec: { replicas: 7, paused: true } }, true],
] as const;
