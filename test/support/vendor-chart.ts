import { writeFile } from "./scratch.ts";

const synchronizer = `apiVersion: auto.gke.io/v1
kind: AllowlistSynchronizer
metadata:
  name: {{ .Release.Name }}
  {{- if .Values.hook }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
  {{- end }}
spec:
  allowlistPaths: {{ toJson .Values.paths }}
`;

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  # With no kubelet no pod gets ready, and a rolling update would never end.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: {{ .Release.Name }} }
  template:
    metadata:
      labels: { app: {{ .Release.Name }} }
    spec:
      hostPID: true
      containers:
        - name: main
          image: {{ .Release.Name }}:{{ .Values.tag }}
          args: [{{ .Values.arg }}]
`;

/**
 * Writes the chart of a privileged workload that brings its own synchronizer. Its values are `hook` (true as in
 * Datadog's chart, false as in Kubescape's), the synchronizer's `paths`, the container's `arg`, and the image's `tag`.
 */
export function writeVendorChart(folder: string) {
  writeFile(`${folder}/Chart.yaml`, "apiVersion: v2\nname: vendor\nversion: 1.0.0\n");
  writeFile(`${folder}/templates/synchronizer.yaml`, synchronizer);
  writeFile(`${folder}/templates/deployment.yaml`, deployment);
  return folder;
}
