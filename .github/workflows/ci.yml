name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 40
    # The job is root on Debian, where the targets install the packages that they need.
    container:
      image: golang:1.26
      options: --init
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, test-fuzz, test-integration, test-chaos, test-deploy, test-bench]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # test/upgrade builds the last release from the history

      - name: Trust the checkout, which another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"

      - name: Install micromamba, for the tools from conda-forge
        if: matrix.target == 'lint' || matrix.target == 'test-deploy'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none

      - run: make ${{ matrix.target }}
