#!/bin/sh
# Writes the manifests that rehearse is measured on: SCALE times 3 pools, 20 workloads and 200 pods.
# usage: rehearsal-input.sh SCALE [tight]
# Pools have one instance family, and one workload in four has a PDB.
# With tight, they have the c, m and r types of 4 and 8 CPUs, and so about six times the nodes, and every workload has a PDB.
set -eu
pools=$((3 * $1)) workloads=$((20 * $1)) guarded=4
types='{key: karpenter.k8s.aws/instance-family, operator: In, values: [m6i]}'
if [ "${2:-}" = tight ]; then
	guarded=1
	types='{key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
        - {key: karpenter.k8s.aws/instance-cpu, operator: In, values: ["4", "8"]}'
fi

cat <<EOF
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  role: node
  amiSelectorTerms: [{alias: al2023@v20250915}]
  subnetSelectorTerms: [{tags: {cluster: shop}}]
  securityGroupSelectorTerms: [{tags: {cluster: shop}}]
EOF
for p in $(seq 0 $((pools - 1))); do
	capacity=on-demand
	if [ $((p % 3)) = 1 ]; then capacity=spot; fi
	cat <<EOF
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: pool-$p}
spec:
  limits: {cpu: 400}
  disruption: {consolidateAfter: 5m, budgets: [{nodes: 30%}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      terminationGracePeriod: 1h
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [$capacity]}
        - $types
EOF
done
for w in $(seq 0 $((workloads - 1))); do
	cat <<EOF
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-$w}
spec:
  replicas: 10
  selector: {matchLabels: {app: app-$w}}
  template:
    metadata: {labels: {app: app-$w}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: pool-$((w % pools))}
      containers: [{name: app, image: app, resources: {requests: {cpu: $((250 * (w / pools % 3 + 1)))m, memory: 1Gi}}}]
EOF
	if [ $((w % guarded)) = 0 ]; then
		cat <<EOF
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: app-$w}
spec: {maxUnavailable: 30%, selector: {matchLabels: {app: app-$w}}}
EOF
	fi
done
