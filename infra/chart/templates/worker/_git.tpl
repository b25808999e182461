{{/*
What the worker's Git sources need. `files` are those that they name beside the configuration, and `port` is where
their webhooks come, if any has a secret.
*/}}
{{- define "hallpass.git" -}}
{{- $config := fromYaml .Values.worker.config -}}
{{- $found := dict "files" list -}}
{{- range ternary $config.sources list (kindIs "slice" $config.sources) -}}
  {{- if and (kindIs "map" .) (kindIs "map" .git) -}}
    {{- $_ := set $found "isUsed" true -}}
    {{- range compact (list .git.credentials .git.knownHosts .git.ca .git.webhookSecretFile) | toStrings -}}
      {{- if not (isAbs .) }}{{ $_ := set $found "files" (append $found.files (clean .) | uniq) }}{{ end -}}
    {{- end -}}
    {{- if .git.webhookSecretFile -}}
      {{- $listener := $config.gcsPush | default $config.gitWebhook -}}
      {{- $_ := set $found "port" (ternary $listener dict (kindIs "map" $listener) | dig "port" 8080 | int) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $names := list -}}
{{- range $found.files }}{{ $names = append $names (base .) }}{{ end -}}
{{- toYaml (set $found "sharesName" (ne (len $names) (len (uniq $names)))) -}}
{{- end }}
