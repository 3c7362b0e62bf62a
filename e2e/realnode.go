package e2e

import (
	"context"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/kwok/realnode"
)

// RealNode returns the Node that has a real kubelet. Karpenter does not manage it, and only a spec that needs [RealKubelet] sees it.
func (s *Scenario) RealNode(ctx context.Context) *corev1.Node {
	ginkgo.GinkgoHelper()
	s.require(RealKubelet)
	nodes := s.Ever[*corev1.Node](ctx, reconcile.HasLabel(realnode.Label, "true"))
	if len(nodes) != 1 {
		s.must(mistake("the real Node is recorded only for a spec whose Needs have RealKubelet"))
	}
	return nodes[0]
}
