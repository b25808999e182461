{{/* The agent.yaml that `hallpass cluster add` wrote, with what only the chart knows. */}}
{{- define "hallpass.agentConfig" -}}
{{- $agent := .Values.agent -}}
{{- $config := required "Give --set-file agent.config=clusters/NAME/agent.yaml, which `hallpass cluster add NAME` writes." $agent.config | fromYaml -}}
{{- if not (and $config.cluster $config.nats) -}}
{{- fail "agent.config is not the text of an agent.yaml with cluster and nats. Give it with --set-file, not --set." -}}
{{- end -}}
{{- range list "enforcement" "admission" "gateway" "metrics" "kubernetes" -}}
{{- if get $config . -}}
{{- fail (printf "agent.config has settings under %s, which the chart would overwrite. Move them to the chart's values." .) -}}
{{- end -}}
{{- end -}}
{{- $nats := dict "url" $config.nats.url "credentials" "nats.nk" -}}
{{- if $config.nats.ca }}{{ $_ := set $nats "ca" "nats-ca.crt" }}{{ end -}}
{{- $own := dict
  "rootKey" "root.pub"
  "reportKey" "report.key"
  "nats" $nats
  "namespace" .Release.Namespace
  "serviceAccount" "hallpass-cluster-agent"
  "enforcement" .Values.enforcement
  "admission" (dict "port" $agent.ports.admission "drain" (printf "%ds" (int $agent.drainSeconds)))
  "metrics" (dict "port" $agent.ports.metrics)
  "sync" ($config.sync | default dict)
-}}
{{- if .Values.node.enabled -}}
{{- $_ := set $own "gateway" (dict "port" .Values.gateway.ports.nodes "scope" .Values.gateway.scope) -}}
{{- end -}}
{{- range $key, $value := $own }}{{ $_ := set $config $key $value }}{{ end -}}
{{- toYaml $config -}}
{{- end }}
