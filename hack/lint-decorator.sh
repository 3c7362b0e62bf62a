#!/usr/bin/env bash
# Lints the decorator's files for older releases, which compile only against an older Karpenter. 1.0 needs them all.
set -euo pipefail
linter=$(realpath "${1:?usage: hack/lint-decorator.sh GOLANGCI-LINT}")
cd "$(dirname "$0")/.."

oldest=sigs.k8s.io/karpenter@v1.0.8
tags=$(sed -n 's|^//go:build !||p' kwok/provider/*.go | sort -u | paste -s -d , -)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# As in a real build, there are no tests, and the dependencies are those that the release pins.
mkdir "$scratch/kwok"
cp -R kwok/cloud kwok/gpu kwok/provider "$scratch/kwok"
cp .golangci.yml "$scratch"
find "$scratch" -name '*_test.go' -delete
go mod download "$oldest"
cat "$(go env GOMODCACHE)/$oldest/go.mod" >"$scratch/go.mod"
go mod edit -module="$(go list -m)" -require="$oldest" -toolchain="$(go env GOVERSION)" "$scratch/go.mod"
cd "$scratch"

# Nothing runs, so no time goes into optimising or debug information.
export CGO_ENABLED=0 GOFLAGS="-mod=mod -trimpath -buildvcs=false '-gcflags=all=-N -l -dwarf=false' -tags=$tags"
go build ./kwok/provider
# This includes go vet's analyzers.
"$linter" run ./kwok/provider
