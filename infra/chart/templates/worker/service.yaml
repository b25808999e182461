{{- if .Values.worker.enabled }}
{{- with (include "hallpass.git" . | fromYaml).port }}
# For an Ingress that ends TLS, and passes on the Git server's webhooks.
apiVersion: v1
kind: Service
metadata: {{- include "hallpass.metadata" (list $ "worker") | nindent 2 }}
spec:
  selector: {{- include "hallpass.selector" "worker" | nindent 4 }}
  ports: [{ name: webhook, port: {{ . }}, targetPort: webhook }]
{{- end }}
{{- end }}
