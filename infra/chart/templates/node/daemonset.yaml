{{- if .Values.node.enabled }}
{{- $node := .Values.node }}
{{- $pod := include "hallpass.pod" . | fromYaml }}
{{- $container := include "hallpass.container" . | fromYaml }}
{{- $traces := include "hallpass.traces" . }}
{{- $seesHost := and $traces $node.perfEvents }}
{{- $capabilities := list }}
{{- if $node.may.scan }}
{{- /*
Another user's /proc/PID/exe takes SYS_PTRACE, and a file that only its owner may read takes DAC_READ_SEARCH. The runtimes'
AppArmor profiles would hide other containers' processes.
*/}}
{{- $capabilities = list "SYS_PTRACE" "DAC_READ_SEARCH" }}
{{- $_ := set $pod "hostPID" true }}
{{- $_ := set $pod.securityContext "appArmorProfile" (dict "type" "Unconfined") }}
{{- end }}
{{- if $traces }}
{{- $capabilities = concat $capabilities (list "BPF" "PERFMON") (ternary (list "SYS_ADMIN") list $node.perfEvents) }}
{{- end }}
{{- if $capabilities }}
{{- /* Kubernetes gives capabilities only to root, and the runtimes' SELinux type would forbid their use. */}}
{{- $_ := set $pod.securityContext "runAsNonRoot" false }}
{{- $_ := set $pod.securityContext "runAsUser" 0 }}
{{- $_ := set $pod.securityContext "seLinuxOptions" (dict "type" $node.seLinuxType) }}
{{- $_ := set $container.securityContext.capabilities "add" $capabilities }}
{{- end }}
{{- if $seesHost }}
{{- /* The API server refuses SYS_ADMIN beside `false`. */}}
{{- $_ := unset $container.securityContext "allowPrivilegeEscalation" }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "hallpass.metadata" (list . "node-agent") | nindent 2 }}
spec:
  updateStrategy:
    rollingUpdate: { maxUnavailable: 10% }
  selector:
    matchLabels: {{- include "hallpass.selector" "node-agent" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hallpass.selector" "node-agent" | nindent 8 }}
      annotations:
        # It reads its configuration once.
        hallpass.io/files: {{ include "hallpass.nodeConfig" . | print (include "hallpass.nodeRootKey" .) | sha256sum | quote }}
    spec:
      {{- toYaml $pod | nindent 6 }}
      serviceAccountName: hallpass-node-agent
      automountServiceAccountToken: false
      priorityClassName: {{ quote $node.priorityClassName }}
      nodeSelector: {{ toJson $node.nodeSelector }}
      tolerations: {{ toJson $node.tolerations }}
      containers:
        - name: agent
          image: {{ include "hallpass.image" . | quote }}
          {{- toYaml $container | nindent 10 }}
          workingDir: /etc/hallpass
          args: [agent, node, --config, node.yaml]
          env:
            # A pod whose file system never answers holds one of these threads.
            - { name: UV_THREADPOOL_SIZE, value: "32" }
          resources: {{ toJson $node.resources }}
          volumeMounts:
            - { name: files, mountPath: /etc/hallpass, readOnly: true }
            {{- if $seesHost }}
            - { name: tracefs, mountPath: /sys/kernel/tracing, readOnly: true }
            - { name: host, mountPath: /host, readOnly: true }
            {{- end }}
            {{- if $node.cgroupRoot }}
            - { name: cgroup, mountPath: /cgroup, readOnly: true }
            {{- end }}
      volumes:
        - name: files
          projected:
            defaultMode: 288 # 0440
            sources:
              - configMap: { name: hallpass-node-agent }
              - configMap: { name: hallpass-gateway-ca }
              - serviceAccountToken: { path: token, audience: hallpass-gateway, expirationSeconds: 3600 }
        {{- if $seesHost }}
        - { name: tracefs, hostPath: { path: /sys/kernel/tracing, type: Directory } }
        - { name: host, hostPath: { path: /, type: Directory } }
        {{- end }}
        {{- with $node.cgroupRoot }}
        - { name: cgroup, hostPath: { path: {{ quote . }}, type: Directory } }
        {{- end }}
{{- end }}
