#!/usr/bin/env bash
# The steps of the nightly workflow. Every job must plan with the same flags, or its shard would not merge.
#   hack/nightly.sh cells          sets the step's output "cells" to the job matrix
#   hack/nightly.sh keys I/N       sets the outputs of hack/cache-keys.sh for a shard
#   hack/nightly.sh run I/N        runs a shard into artifacts/matrix
#   hack/nightly.sh merge FOLDER   merges the shards in a folder into the job summary, and fails if any is missing
set -euo pipefail
# shellcheck source=hack/github.sh
source "$(dirname "$0")/github.sh"

# kind has official images for only some patches of Kubernetes. NIGHTLY_FLAGS is for trying these steps on fewer cells.
read -ra flags <<<"${NIGHTLY_FLAGS:---file matrix.yaml --cluster kind --node-image build --prebuilt}"

case ${1:-}:$# in
cells:1)
  cells=$(plumbline matrix "${flags[@]}" --list --format json | jq -c 'map({name, shard, cluster})')
  echo "cells=$cells" | append_to GITHUB_OUTPUT
  ;;
keys:2)
  exec "$(dirname "$0")/cache-keys.sh" "${flags[@]}" --shard "$2"
  ;;
run:2)
  exec plumbline matrix "${flags[@]}" --shard "$2"
  ;;
merge:2)
  code=0
  written=$(plumbline report --out "$2" "$2") || code=$?
  if [[ -n $written ]]; then
    cat "$2/grid.md"
  else
    printf '> [!CAUTION]\n> There is no grid: no shard arrived, or they could not be merged. The log says which.\n'
  fi | append_to GITHUB_STEP_SUMMARY
  exit "$code"
  ;;
*)
  echo "usage: hack/nightly.sh cells | keys I/N | run I/N | merge FOLDER" >&2
  exit 2
  ;;
esac
