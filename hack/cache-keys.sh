#!/usr/bin/env bash
# Sets the step's outputs for the two caches of the cells that `plumbline matrix` runs with these flags:
# "karpenter" for the builds of Karpenter, and "platform" for the rest, which most cells share.
#   NAME-paths  the folders, one on each line
#   NAME-key    their names, which change when their content would; empty if there are none
#   NAME-whole  whether all are built, so that a failed build is never saved under the key
set -euo pipefail
# shellcheck source=hack/github.sh
source "$(dirname "$0")/github.sh"

folders=$(plumbline matrix --list --format json "$@" | jq -r '[.[].cache[]] | unique[]')

describe() {
  local cache=$1 folder name group names='' whole=true
  echo "$cache-paths<<END-OF-PATHS"
  while IFS= read -r folder; do
    name=${folder##*/}
    # The simulated AWS goes with the controller, so that both providers share one platform cache.
    case $name in
    karpenter-* | add-ons-* | aws-* | simulated-aws-*) group=karpenter ;;
    *) group=platform ;;
    esac
    [[ $group == "$cache" ]] || continue
    echo "$folder"
    names+=+$name
    [[ -d $folder ]] || whole=false
  done <<<"$folders"
  echo END-OF-PATHS
  echo "$cache-key=${names:+plumbline$names}"
  echo "$cache-whole=$whole"
}

{
  describe karpenter
  describe platform
} | append_to GITHUB_OUTPUT
