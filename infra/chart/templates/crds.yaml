{{- /* Helm never upgrades what is in crds/, so they are a template. */ -}}
{{ .Files.Get "generated/crds.yaml" }}
