apiVersion: v1
kind: Service
metadata:
  name: hallpass
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "hallpass.selector" "cluster-agent" | nindent 4 }}
spec:
  selector: {{- include "hallpass.selector" "cluster-agent" | nindent 4 }}
  ports:
    - { name: admission, port: 443, targetPort: admission }
