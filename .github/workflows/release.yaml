name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  archives:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
          cache: false
      - run: make dist
      - name: Try the archive outside the checkout
        run: |
          tar -xzf dist/*_linux_amd64.tar.gz -C "$RUNNER_TEMP"
          cd "$RUNNER_TEMP"
          PATH=/nonexistent plumbline/plumbline check -f "$GITHUB_WORKSPACE/examples/pool.yaml"
          plumbline/plumbline run --prebuilt --fail-on-skip
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "CHANGELOG.md has the changes." dist/*
