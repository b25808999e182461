{{- if .Values.nats.enabled }}
{{- /* NATS's own limit is three quarters of what is free at each start, and so falls as the streams fill. */}}
{{- $size := toString .Values.nats.storage.size }}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $number := regexFind "^[0-9.]+" $size }}
{{- $limit := mulf $number (get $units (trimPrefix $number $size)) 0.75 | int64 }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "hallpass.metadata" (list . "nats") | nindent 2 }}
data:
  # The one that `hallpass init` writes has the paths of the machine that ran it.
  server.conf: |
    port: {{ .Values.nats.port }}
    jetstream: { store_dir: "data"{{ with $limit }}, max_file_store: {{ . }}{{ end }} }
    tls: { cert_file: "config/server.crt", key_file: "config/server.key" }
    include ./accounts.conf
---
{{ include "hallpass.secret" (list . "nats" "nats") }}
{{- end }}
