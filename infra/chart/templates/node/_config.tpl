{{- define "hallpass.nodeConfig" -}}
{{- $node := .Values.node -}}
{{- $host := printf "hallpass-gateway.%s.svc" .Release.Namespace -}}
version: 1
gateway:
  url: {{ $node.gatewayUrl | default (print "https://" $host) | quote }}
  serverName: {{ $host }}
  ca: ca.crt
token: token
may: {{ toJson $node.may }}
inventory: {{ toJson $node.inventory }}
{{- if include "hallpass.traces" . }}
rootKey: root.pub
{{- $tracing := deepCopy $node.tracing }}
{{- if $node.perfEvents }}
{{- $_ := set $tracing "hostRoot" "/host" }}
{{- else }}
{{- $_ := set $tracing "avoid" (concat ($tracing.avoid | default list) (list "kprobes" "tracepoints" "uprobes") | uniq) }}
{{- end }}
tracing: {{ toJson $tracing }}
{{- end }}
{{- with $node.cgroupRoot }}
cgroupRoot: /cgroup
{{- end }}
{{- end }}

{{- define "hallpass.traces" -}}
{{- if or .Values.node.may.tracePods .Values.node.may.traceHost }}true{{ end -}}
{{- end }}

{{/* A kubelet can read all of any Secret that its pods mount, so nodes get this key from a ConfigMap. */}}
{{- define "hallpass.nodeRootKey" -}}
{{- if include "hallpass.traces" . -}}
{{- .Values.node.rootKey | default .Values.agent.files.rootKey | required "Nodes verify tracing policies themselves. Add: --set-file node.rootKey=keys/root.pub" -}}
{{- end -}}
{{- end }}
