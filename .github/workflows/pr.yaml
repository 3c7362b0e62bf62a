name: Pull request

on:
  pull_request:
  # A pull request can read only its own caches and those of main.
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
          # The Makefile pins the linters, and gives this job a cache apart from the next one's.
          cache-dependency-path: |
            go.sum
            Makefile
      - run: make lint

  cross:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
          cache: false
      - run: make cross

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
          cache-dependency-path: go.sum
      - run: make test

  test-e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
          # The releases that are built give this job a cache of its own.
          cache-dependency-path: |
            go.sum
            e2e/internal/release/release.go
            e2e/internal/release/table.go
      - run: make test-e2e upgrade
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: test-e2e
          path: artifacts
          retention-days: 7

  smoke-kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./
        with:
          karpenter: "1.15"
          cluster: kind
          fail-on-skip: "true"
          artifact-name: smoke-kind

  smoke-macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./
        with:
          karpenter: "1.15"
          cluster: local
          fail-on-skip: "true"
          artifact-name: smoke-macos
