name: Hallpass
description: Check a pull request's workloads against its allowlists, and comment on how the allowlists change.

inputs:
  allowlists:
    description: The file or folder of allowlists.
    required: true
  chart:
    description: The folder of a Helm chart to render and check.
  release:
    description: The chart's release name.
  values:
    description: The chart's values files, one on each line.
  dependencies:
    description: Whether to download the chart's dependencies, from the addresses that the pull request names.
    default: "false"
  manifests:
    description: Files or folders of manifests to check, one on each line.
  namespace:
    description: The namespace of the release, and of workloads that name none.
  profile:
    description: The constraints to apply. One of standard, autopilot, baseline and restricted.
  allow-wider:
    description: Whether the check passes when an allowlist admits more than before.
    default: "false"
  token:
    description: The token to comment with. If it is empty, no comment is posted.
    default: ${{ github.token }}
  working-directory:
    description: Where the repository is checked out.
    default: .

runs:
  using: composite
  steps:
    # In the action's own folder and without the token, so npm reads no script or setting of the pull request.
    - name: Build Hallpass
      shell: bash
      working-directory: ${{ github.action_path }}/../..
      run: node infra/build/set-up.js
    - name: Check the pull request
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: node "$HALLPASS_HOME/dist/pull-request.js" github
      env:
        HALLPASS_HOME: ${{ github.action_path }}/../..
        HALLPASS_ALLOWLISTS: ${{ inputs.allowlists }}
        HALLPASS_CHART: ${{ inputs.chart }}
        HALLPASS_RELEASE: ${{ inputs.release }}
        HALLPASS_VALUES: ${{ inputs.values }}
        HALLPASS_DEPENDENCIES: ${{ inputs.dependencies }}
        HALLPASS_MANIFESTS: ${{ inputs.manifests }}
        HALLPASS_NAMESPACE: ${{ inputs.namespace }}
        HALLPASS_PROFILE: ${{ inputs.profile }}
        HALLPASS_ALLOW_WIDER: ${{ inputs.allow-wider }}
        HALLPASS_TOKEN: ${{ inputs.token }}
