{{- if or (eq .Release.Namespace "default") (hasPrefix "kube-" .Release.Namespace) }}
{{- fail "Hallpass's namespace is exempt from admission, and its agent can read the Secrets there. Give it its own: --namespace hallpass --create-namespace" }}
{{- end }}
{{ .Files.Get "generated/rbac.yaml" | replace "RELEASE_NAMESPACE" (quote .Release.Namespace) }}
