name: Test

on:
  workflow_call:
    inputs:
      command: { type: string, required: true }
      minutes: { type: number, required: true }

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # The test node is built from Debian's packages.
    container:
      image: node:20.20-bookworm
      options: --privileged
    timeout-minutes: ${{ inputs.minutes }}
    steps:
      - uses: actions/checkout@v4
        with:
          # A test starts the released commit.
          fetch-depth: 0
      # The tests install the servers that they need with it.
      - uses: mamba-org/setup-micromamba@v2
      # The corpus is other projects' files, and is kept apart. Set this variable to the repository that has it.
      - if: vars.CORPUS_REPOSITORY == ''
        run: echo "::error::Set the variable CORPUS_REPOSITORY." && exit 1
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.CORPUS_REPOSITORY }}
          path: .tools/corpus
      - run: git config --global --add safe.directory "$PWD" && $COMMAND
        env:
          COMMAND: ${{ inputs.command }}
          HALLPASS_CORPUS: .tools/corpus
          HALLPASS_TEST_ALL: "1"
