{{/* A cluster has one Hallpass, so names do not depend on the release's. Each of these takes a component's name. */}}
{{- define "hallpass.selector" -}}
app.kubernetes.io/name: hallpass
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the root context and a component's name. */}}
{{- define "hallpass.metadata" -}}
name: hallpass-{{ index . 1 }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels: {{- include "hallpass.selector" (index . 1) | nindent 2 }}
{{- end }}

{{- define "hallpass.image" -}}
{{- $repository := required "Set image.repository to where you pushed the image of Hallpass's Dockerfile." .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{ $repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{/* What every pod has. Apart from the agent's host network, they all meet the restricted Pod Security Standard. */}}
{{- define "hallpass.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "hallpass.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/*
A component's Secret, unless the user has one. Takes root, component, section (of the values), and keys: each value's
key in the Secret, which is the name of its file, so that `kubectl create secret --from-file` makes the same.
*/}}
{{- define "hallpass.secret" -}}
{{- $values := get .root.Values .section -}}
{{- if not $values.existingSecret -}}
apiVersion: v1
kind: Secret
metadata: {{- include "hallpass.metadata" (list .root .component) | nindent 2 }}
data:
  {{- range $name, $key := .keys }}
  {{- $remedy := printf "Give --set-file %s.files.%s=PATH/%s, or set %s.existingSecret." $.section $name $key $.section }}
  {{ $key }}: {{ get $values.files $name | required $remedy | b64enc }}
  {{- end }}
{{- else if compact (values $values.files) -}}
{{- fail (printf "Give either %s.existingSecret or %s.files, not both." .section .section) -}}
{{- end -}}
{{- end }}
