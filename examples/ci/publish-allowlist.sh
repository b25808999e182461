#!/usr/bin/env bash
# A CI job: check a chart against its allowlist, sign the allowlist, upload it, and wait until every cluster has it.
#
#   publish-allowlist.sh CHART NAMESPACE ALLOWLIST s3://BUCKET/PATH
#
# It needs helm, cosign, the AWS CLI and hallpass. COSIGN_KEY names the private key, as cosign's --key does, and
# COSIGN_PUBLIC_KEY its public half. It runs in a folder with hallpass.yaml and the observer's credential.
# The bucket must be a source there, by its s3:// name.
set -euo pipefail
chart=$1 namespace=$2 allowlist=$3 destination=$4

helm template "$chart" --namespace "$namespace" | hallpass check - --namespace "$namespace" --allowlist "$allowlist"

cosign sign-blob --yes --key "$COSIGN_KEY" --bundle "$allowlist.sigstore.json" "$allowlist"
hallpass verify "$allowlist" --key "$COSIGN_PUBLIC_KEY"

aws s3 cp "$allowlist.sigstore.json" "$destination.sigstore.json"
aws s3 cp "$allowlist" "$destination"
hallpass status --wait "$allowlist" --as "$destination" --timeout 5m
