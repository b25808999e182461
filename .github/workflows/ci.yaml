name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: "20.20"
          cache: npm
      # The tests install the servers that they need with it.
      - uses: mamba-org/setup-micromamba@v2
      # The corpus is other projects' files, and is kept apart. Set this variable to the repository that has it.
      - if: vars.CORPUS_REPOSITORY == ''
        run: echo "::error::Set the variable CORPUS_REPOSITORY." && exit 1
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.CORPUS_REPOSITORY }}
          path: .tools/corpus
      # Some tests make network namespaces.
      - run: sudo --preserve-env env "PATH=$PATH" .ci/run
        env:
          HALLPASS_CORPUS: .tools/corpus
