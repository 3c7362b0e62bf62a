#!/usr/bin/env bash
# Builds this checkout's plumbline into a folder, unless it is there already, and puts it on the PATH of a GitHub job.
set -euo pipefail
# shellcheck source=hack/github.sh
source "$(dirname "$0")/github.sh"
folder=${1:?usage: hack/install.sh ABSOLUTE-FOLDER}

# setup-go sets GOTOOLCHAIN=local, and a job may have put an older Go first on the PATH since.
[[ -x $folder/plumbline ]] || GOTOOLCHAIN=auto go build -C "$(dirname "$0")/.." -trimpath -buildvcs=false -o "$folder/plumbline" .
echo "$folder" | append_to GITHUB_PATH
