# The agent fills this in. It must have no webhooks field here, or each upgrade would overwrite the agent's.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: hallpass
  labels: {{- include "hallpass.selector" "cluster-agent" | nindent 4 }}
