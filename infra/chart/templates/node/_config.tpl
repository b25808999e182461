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
{{- with $node.cgroupRoot }}
cgroupRoot: /cgroup
{{- end }}
{{- end }}
