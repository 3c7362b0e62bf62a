#!/usr/bin/env bash
# The steps of action.yml that take its inputs, which come in INPUT_ variables.
#   hack/action.sh keys   sets the outputs of hack/cache-keys.sh
#   hack/action.sh run    runs the specs, and writes the job summary
#   hack/action.sh check  checks manifests, and annotates the pull request
set -euo pipefail
# shellcheck source=hack/github.sh
source "$(dirname "$0")/github.sh"

flags=(--prebuilt)
[[ ${INPUT_CLUSTER:-} == kind ]] && flags+=(--node-image=build)
# An empty input leaves the choice to plumbline, or for the provider to the checkout.
add() { [[ -z $2 ]] || flags+=("--$1=$2"); }
add karpenter "${INPUT_KARPENTER:?the input karpenter is empty}"
add kubernetes "${INPUT_KUBERNETES:?the input kubernetes is empty}"
provider=${INPUT_PROVIDER:-}
if [[ -z $provider ]] && grep -Eqs '^module "?github\.com/aws/karpenter-provider-aws"?[[:space:]]*$' -- "$INPUT_KARPENTER/go.mod"; then
  provider=aws
fi
add provider "$provider"
add cluster "${INPUT_CLUSTER:-}"
add suite "${INPUT_SUITE:-}"
add focus "${INPUT_FOCUS:-}"
add upgrade-from "${INPUT_UPGRADE_FROM:-}"
add fail-on-skip "${INPUT_FAIL_ON_SKIP:-}"

case ${1:-} in
keys)
  exec "$(dirname "$0")/cache-keys.sh" "${flags[@]}"
  ;;
run)
  artifacts=$(mktemp -d "${RUNNER_TEMP:-/tmp}/plumbline-artifacts.XXXXXX")
  echo "artifacts=$artifacts" | append_to GITHUB_OUTPUT
  code=0
  plumbline run "${flags[@]}" --artifacts "$artifacts" || code=$?
  [[ ! -f $artifacts/summary.md ]] || append_to GITHUB_STEP_SUMMARY <"$artifacts/summary.md"
  exit "$code"
  ;;
check)
  flags=(--format=github)
  # The default, the working folder, is a checkout only for the specs.
  [[ $INPUT_KARPENTER == . ]] || add karpenter "$INPUT_KARPENTER"
  add kubernetes "$INPUT_KUBERNETES"
  add from "${INPUT_UPGRADE_FROM:-}"
  add fail-on "${INPUT_FAIL_ON:-}"
  while IFS= read -r path; do add filename "$path"; done <<<"${INPUT_CHECK:?the input check is empty}"
  exec plumbline check "${flags[@]}"
  ;;
*)
  echo "usage: hack/action.sh keys|run|check" >&2
  exit 2
  ;;
esac
