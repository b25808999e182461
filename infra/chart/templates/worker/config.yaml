{{- if .Values.worker.enabled }}
{{- $text := required "Give --set-file worker.config=hallpass.yaml, which `hallpass init` writes." .Values.worker.config }}
{{- if not (fromYaml $text).nats }}
{{- fail "worker.config is not the text of a hallpass.yaml. Give it with --set-file, not --set." }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "hallpass.metadata" (list . "worker") | nindent 2 }}
data:
  hallpass.yaml: {{ toJson $text }}
---
{{- $keys := dict "rootKey" "root.pub" "keyList" "list.json" "signingKey" "pipeline.key" "natsSeed" "pipeline.nk" }}
{{- if (fromYaml $text).nats.ca }}{{ $_ := set $keys "natsCa" "ca.crt" }}{{ end }}
{{ include "hallpass.secret" (dict "root" . "component" "worker" "section" "worker" "keys" $keys) }}
{{- end }}
