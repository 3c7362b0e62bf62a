#!/usr/bin/env bash
# Runs specs on a provider of which plumbline knows only examples/clouds: upstream's kwok provider as it is released, or the AWS provider.
# usage: stranger.sh PLUMBLINE kwok|aws [FLAGS OF RUN]
set -euo pipefail
plumbline=$1 provider=$2 clouds=$(dirname "$0")/../examples/clouds
shift 2
source "$(dirname "$0")/kind-cluster.sh"

up --provider "$provider"
if [[ $provider == kwok ]]; then
	load_program "sigs.k8s.io/karpenter@$(awk '$1 == "core:" { print $2 }' "$clouds/kwok.yaml")" ./kwok kwok plumbline.invalid/karpenter:stock
	kubectl --namespace=karpenter set image deployment/karpenter '*=plumbline.invalid/karpenter:stock'
	kubectl --namespace=karpenter rollout status deployment/karpenter
	until kubectl --namespace=karpenter logs deployment/karpenter 2>&1 | grep 'acquired lease' >/dev/null; do sleep 1; done
else
	set -- --node-class "$clouds/aws-class.yaml" "$@"
fi
"$plumbline" run --cluster existing --kubeconfig "$KUBECONFIG" --audit-log "$(find "$(dirname "$KUBECONFIG")" -name audit.log | head -1)" \
	--cloud "$clouds/$provider.yaml" --karpenter-deployment karpenter/karpenter --capability quick-nodes --max-nodes 40 --wait-limit 2m "$@"
