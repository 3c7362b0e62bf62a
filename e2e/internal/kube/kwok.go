package kube

import rbacv1 "k8s.io/api/rbac/v1"

// KwokFlags have kwok animate Karpenter's nodes, and no others, by the stages in a file.
func KwokFlags(stagesFile string) []string {
	return []string{
		"--config=" + stagesFile, "--cidr=10.244.0.0/16", "--node-lease-duration-seconds=40",
		"--manage-all-nodes=false", "--manage-nodes-with-annotation-selector=kwok.x-k8s.io/node=fake",
	}
}

// KwokWrites is what kwok changes.
func KwokWrites() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{Write("", "nodes/status", "pods", "pods/status", "events"), Write("coordination.k8s.io", "leases")}
}
