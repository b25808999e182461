# Checks a merge request's workloads against its allowlists, and comments on how the allowlists change.
# Extend it in a job that sets HALLPASS_IMAGE and HALLPASS_ALLOWLISTS. docs/pull-requests.md lists the other variables.
.hallpass:
  image:
    # It has no default, since Hallpass is on no public registry and anyone could take the name there.
    name: $HALLPASS_IMAGE
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # A project's default scripts, caches and artifacts would bring the merge request's code to where the token is.
  before_script: []
  after_script: []
  cache: []
  dependencies: []
  # An older commit's job must not write the comment last.
  interruptible: true
  script:
    - node "${HALLPASS_HOME:-/opt/hallpass}/dist/pull-request.js" gitlab
