{{- if .Values.worker.enabled }}
{{- $worker := .Values.worker }}
{{- $archive := include "hallpass.archive" . | fromYaml }}
{{- $git := include "hallpass.git" . | fromYaml }}
{{- $hasClaim := eq ($archive.volume | default "") "claim" }}
# It has no Kubernetes permissions. It is there for a cloud's workload identity.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "hallpass.metadata" (list . "worker") | nindent 2 }}
  annotations: {{ toJson $worker.serviceAccountAnnotations }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "hallpass.metadata" (list . "worker") | nindent 2 }}
spec:
  replicas: {{ $worker.replicas }}
  # A worker exits at once on a faulty configuration, and so fails the rollout.
  minReadySeconds: 10
  {{- if $hasClaim }}
  # A new pod on another node would wait for ever for the old one's volume.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  {{- end }}
  selector:
    matchLabels: {{- include "hallpass.selector" "worker" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hallpass.selector" "worker" | nindent 8 }}
      annotations:
        {{- include "hallpass.sccAnnotation" (list . "worker") | nindent 8 }}
        # A reload that fails would keep the old settings, and the upgrade would seem to have worked.
        hallpass.io/config: {{ $worker.config | sha256sum | quote }}
    spec:
      {{- include "hallpass.pod" (list . "worker") | nindent 6 }}
      serviceAccountName: hallpass-worker
      automountServiceAccountToken: false
      nodeSelector: {{ toJson $worker.nodeSelector }}
      containers:
        - name: worker
          image: {{ include "hallpass.image" . | quote }}
          {{- include "hallpass.container" . | nindent 10 }}
          workingDir: /etc/hallpass
          args: [worker, --config, hallpass.yaml]
          {{- if $git.isUsed }}
          env: [{ name: TMPDIR, value: /var/cache/hallpass }]
          {{- end }}
          {{- with $git.port }}
          ports: [{ name: webhook, containerPort: {{ . }} }]
          readinessProbe:
            httpGet: { path: /healthz, port: webhook }
          {{- end }}
          envFrom: {{ toJson $worker.envFrom }}
          resources: {{ toJson $worker.resources }}
          volumeMounts:
            - { name: files, mountPath: /etc/hallpass, readOnly: true }
            {{- if $git.isUsed }}
            - { name: hallpass-clones, mountPath: /var/cache/hallpass }
            {{- end }}
            {{- if $archive.volume }}
            - { name: hallpass-archive, mountPath: {{ quote $archive.folder }} }
            {{- end }}
            {{- range $worker.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        # Laid out as `hallpass init` has them. The worker takes up changes by itself.
        - name: files
          projected:
            defaultMode: 288 # 0440
            sources:
              - configMap: { name: hallpass-worker }
              - secret:
                  name: {{ $worker.existingSecret | default "hallpass-worker" | quote }}
                  items:
                    - { key: root.pub, path: keys/root.pub }
                    - { key: list.json, path: keys/list.json }
                    - { key: pipeline.key, path: keys/pipeline.key }
                    - { key: pipeline.nk, path: nats/pipeline.nk }
                    {{- if dig "nats" "ca" "" (fromYaml $worker.config) }}
                    - { key: ca.crt, path: nats/ca.crt }
                    {{- end }}
              {{- with $worker.gitSecret }}
              - secret:
                  name: {{ quote . }}
                  items:
                    {{- range $git.files }}
                    - {{ toJson (dict "key" (base .) "path" .) }}
                    {{- end }}
              {{- end }}
        {{- if $git.isUsed }}
        - { name: hallpass-clones, emptyDir: {} }
        {{- end }}
        {{- if $hasClaim }}
        - { name: hallpass-archive, persistentVolumeClaim: { claimName: hallpass-archive } }
        {{- else if $archive.volume }}
        - { name: hallpass-archive, emptyDir: {} }
        {{- end }}
        {{- range $worker.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
