apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "hallpass.metadata" (list . "cluster-agent") | nindent 2 }}
spec:
  maxUnavailable: 1
  # A replica that answers nothing must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "hallpass.selector" "cluster-agent" | nindent 6 }}
