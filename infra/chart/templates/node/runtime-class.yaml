{{- if include "hallpass.wraps" . }}
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: hallpass
handler: hallpass
scheduling:
  nodeSelector: {{ toJson .Values.node.nodeSelector }}
{{- end }}
