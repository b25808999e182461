{{/* The archive's folder, if it has no volume of the user's. The worker must write there, and its own files are read-only. */}}
{{- define "hallpass.unmountedArchive" -}}
{{- $archive := (fromYaml .Values.worker.config).archive | default dict -}}
{{- if and .Values.worker.enabled (not $archive.url) -}}
  {{- $given := $archive.folder | default "archive" | toString -}}
  {{- $folder := ternary $given (printf "/etc/hallpass/%s" $given) (isAbs $given) | clean -}}
  {{- /* The deepest mount above a folder hides the others. */ -}}
  {{- $holder := dict "path" "" -}}
  {{- range prepend .Values.worker.volumeMounts (dict "mountPath" "/etc/hallpass" "readOnly" true) -}}
    {{- $path := clean .mountPath -}}
    {{- if and (hasPrefix (printf "%s/" $path) (printf "%s/" $folder)) (gt (len $path) (len $holder.path)) -}}
      {{- $holder = dict "path" $path "readOnly" .readOnly -}}
    {{- end -}}
  {{- end -}}
  {{- if or (not $holder.path) (and (eq $holder.path "/etc/hallpass") (ne $folder "/etc/hallpass")) -}}
    {{- $folder -}}
  {{- else if $holder.readOnly -}}
    {{- fail (printf "The worker writes its archive to %s, but %s is mounted read-only. Give worker.config another archive, or make the mount writable." $folder $holder.path) -}}
  {{- end -}}
{{- end -}}
{{- end }}
