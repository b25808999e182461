{{- if .Values.networkPolicy.enabled }}
{{- $ports := list }}
{{- range append .Values.networkPolicy.apiServerPorts .Values.agent.apiServer.port }}
{{- $ports = append $ports (int .) }}
{{- end }}
{{- range splitList "," (include "hallpass.agentConfig" . | fromYaml).nats.url }}
{{- $ports = append $ports (trim . | trimSuffix "/" | regexFind ":[0-9]+$" | trimPrefix ":" | default "4222" | int) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "hallpass.metadata" (list . "cluster-agent") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "hallpass.selector" "cluster-agent" | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    # No selector can name the API server, so its rules go by port alone.
    - ports: [{ port: {{ .Values.agent.ports.admission }} }]
    {{- with .Values.networkPolicy.metricsFrom }}
    - from: {{ toJson . }}
      ports: [{ port: {{ $.Values.agent.ports.metrics }} }]
    {{- end }}
  egress:
    - ports:
        - { port: 53, protocol: UDP }
        - { port: 53 }
        {{- range uniq $ports }}
        - { port: {{ . }} }
        {{- end }}
{{- end }}
