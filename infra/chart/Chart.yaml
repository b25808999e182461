apiVersion: v2
name: hallpass
description: Admit exactly the privileged Kubernetes workloads that you approved, from allowlist files in a bucket.
type: application
version: 0.1.0
appVersion: 0.1.0
# The webhooks need matchConditions.
kubeVersion: ">=1.30.0-0"
