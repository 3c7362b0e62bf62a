#!/usr/bin/env bash
# Sets the step's output "key" to a digest of plumbline's sources. GitHub's hashFiles cannot see an action's own files.
set -euo pipefail
# shellcheck source=hack/github.sh
source "$(dirname "$0")/github.sh"
cd "$(dirname "$0")/.."

digest=$(find go.mod go.sum main.go e2e fixtures kwok suites -type f ! -name '*_test.go' -print0 | LC_ALL=C sort -z | xargs -0 shasum -a 256 | shasum -a 256)
echo "key=plumbline-program-$(uname -s)-$(uname -m)-${digest%% *}" | append_to GITHUB_OUTPUT
