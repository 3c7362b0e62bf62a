#!/usr/bin/env bash
# Writes an archive for each platform into dist/, and their checksums.
#   hack/dist.sh PLUMBLINE [OS/ARCH...]
set -euo pipefail
plumbline=$(realpath "${1:?usage: hack/dist.sh PLUMBLINE [OS/ARCH...]}")
shift
(($#)) || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
cd "$(dirname "$0")/.."
version=$(git describe --tags --always --dirty)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p dist "$work/plumbline/definitions"

# A check fetches a release's CRDs and chart into the cache, under a name that begins with its provider and version.
newest=$("$plumbline" version | awk '$1 == "Karpenter" { split($2, parts, "."); print parts[2] }')
for minor in $(seq 0 "$newest"); do
  code=0
  PLUMBLINE_CACHE=$work/cache "$plumbline" check -f examples/pool.yaml --karpenter "1.$minor" >/dev/null || code=$?
  ((code < 2)) || exit "$code"
done
for entry in "$work"/cache/bin/crds-*; do
  cp -R "$entry" "$work/plumbline/definitions/$(basename "$entry" | cut -d- -f2,3)"
done
cp LICENSE README.md "$work/plumbline"
echo "These are files of sigs.k8s.io/karpenter and github.com/aws/karpenter-provider-aws, which are under the Apache License 2.0." >"$work/plumbline/definitions/NOTICE"

archives=()
for platform; do
  GOOS=${platform%/*} GOARCH=${platform#*/} CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o "$work/plumbline/plumbline" .
  archive=plumbline_${version}_${platform/\//_}.tar.gz
  archives+=("$archive")
  tar -czf "dist/$archive" -C "$work" plumbline
done
cd dist
shasum -a 256 "${archives[@]}" >checksums.txt
