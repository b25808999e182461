{{- if .Values.node.enabled }}
{{- $config := include "hallpass.agentConfig" . | fromYaml }}
{{- $_ := set $config "metrics" (dict "port" .Values.gateway.ports.metrics) }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "hallpass.metadata" (list . "gateway") | nindent 2 }}
data:
  agent.yaml: | {{- toYaml $config | nindent 4 }}
---
{{ .Files.Get "generated/gateway-rbac.yaml" | replace "RELEASE_NAMESPACE" (quote .Release.Namespace) }}
{{- end }}
