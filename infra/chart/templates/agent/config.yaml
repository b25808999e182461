{{- $config := include "hallpass.agentConfig" . }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "hallpass.metadata" (list . "cluster-agent") | nindent 2 }}
data:
  agent.yaml: | {{- $config | nindent 4 }}
---
{{- $keys := dict "rootKey" "root.pub" "reportKey" "report.key" "natsSeed" "nats.nk" }}
{{- if (fromYaml $config).nats.ca }}{{ $_ := set $keys "natsCa" "nats-ca.crt" }}{{ end }}
{{ include "hallpass.secret" (dict "root" . "component" "cluster-agent" "section" "agent" "keys" $keys) }}
