#!/usr/bin/env bash
# Runs the plugin through Sonobuoy on kind: once to pass a profile, and once with a profile whose specs are skipped.
# usage: sonobuoy.sh PLUMBLINE [PROFILE TO PASS]
set -euo pipefail
plumbline=$1 passing=${2:-spot} version=v0.57.3 out=artifacts/sonobuoy
source "$(dirname "$0")/kind-cluster.sh"
sonobuoy=$(dirname "$plumbline")/sonobuoy

up
load_program "github.com/vmware-tanzu/sonobuoy@$version" . sonobuoy "plumbline.invalid/sonobuoy:$version"
# Sonobuoy does not tolerate the one real node.
kubectl taint node "$node" CriticalAddonsOnly-
# The cluster has no kube-proxy, and Sonobuoy's pods go through the Service.
service=$(kubectl get service kubernetes --output=jsonpath='{.spec.clusterIP}')
server=$(kubectl get node "$node" --output=jsonpath='{.status.addresses[0].address}')
docker exec "$node" ip address add "$service/32" dev lo
docker exec "$node" iptables --table nat --append PREROUTING --destination "$service" --protocol tcp --dport 443 --jump DNAT --to-destination "$server:6443"

expect() {
	local profile=$1 status=$2
	rm -rf "${out:?}/$profile"
	"$plumbline" sonobuoy --profile "$profile" --output "$out/$profile" --cloud "$(dirname "$0")/../examples/clouds/kwok.yaml" --karpenter-deployment karpenter/karpenter
	load <"$out/$profile/image.tar"
	# Sonobuoy puts its address in brackets, which today's Go accepts only for IPv6.
	"$sonobuoy" gen --plugin "$out/$profile/plugin.yaml" --sonobuoy-image "plumbline.invalid/sonobuoy:$version" |
		sed 's/SONOBUOY_ADVERTISE_IP/POD_IP/; /fieldPath: status.podIP/a\    - {name: SONOBUOY_ADVERTISE_IP, value: "::ffff:$(POD_IP)"}' |
		"$sonobuoy" run --file - --skip-preflight
	"$sonobuoy" wait --wait=120 --wait-output=silent
	"$sonobuoy" results "$("$sonobuoy" retrieve "$out/$profile")" --plugin plumbline | tee "$out/$profile/results.txt"
	grep --quiet "^Status: $status" "$out/$profile/results.txt"
	"$sonobuoy" delete --wait --wait-output=silent
}
expect "$passing" passed
expect gpus failed
