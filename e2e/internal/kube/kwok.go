package kube

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/plumbline/plumbline/kwok/stages"
)

// kwokOptions keeps kwok's server to its health. The rest are kwok's defaults, which it drops once it is given any option.
const kwokOptions = `---
apiVersion: config.kwok.x-k8s.io/v1alpha1
kind: KwokConfiguration
options:
  enableDebuggingHandlers: false
  podPlayStageParallelism: 4
  nodePlayStageParallelism: 4
  nodeLeaseParallelism: 4
  podsOnNodeSyncParallelism: 1
  enablePodsOnNodeSyncListPager: true
`

// KwokConfig has the stages and the options.
func KwokConfig() []byte { return []byte(stages.Config() + kwokOptions) }

// KwokFlags have kwok animate Karpenter's nodes, and no others, by the [KwokConfig] in a file.
func KwokFlags(configFile, healthAddress string) []string {
	return []string{
		"--config=" + configFile, "--server-address=" + healthAddress, "--cidr=10.244.0.0/16", "--node-lease-duration-seconds=40",
		"--manage-all-nodes=false", "--manage-nodes-with-annotation-selector=kwok.x-k8s.io/node=fake",
	}
}

// KwokWrites is what kwok changes.
func KwokWrites() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{Write("", "nodes/status", "pods", "pods/status", "events"), Write("coordination.k8s.io", "leases")}
}
