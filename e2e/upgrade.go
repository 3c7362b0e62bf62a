package e2e

import (
	"context"

	"github.com/onsi/ginkgo/v2"

	"github.com/plumbline/plumbline/e2e/history"
)

// UpgradeKarpenter applies the CRDs of the release under test and swaps the controller, through Helm on kind. It returns
// once the new one is ready and reports its version, with a mark after which all that Karpenter does is the new one's doing.
// The spec must need [KarpenterUpgrade], which starts it on the older release.
func (s *Scenario) UpgradeKarpenter(ctx context.Context) history.Mark {
	ginkgo.GinkgoHelper()
	due := s.attempt.Running().Karpenter != s.attempt.Target.Karpenter
	return s.upgrade(ctx, KarpenterUpgrade, "Karpenter's upgrade", due, func() error { return s.attempt.UpgradeKarpenter(ctx, s.attempt.Config.Settings) })
}

// RollBackKarpenter undoes [Scenario.UpgradeKarpenter]: first the controller, then the CRDs. Those that only the newer release has stay.
func (s *Scenario) RollBackKarpenter(ctx context.Context) history.Mark {
	ginkgo.GinkgoHelper()
	due := s.attempt.Running().Karpenter != s.attempt.Origin.Karpenter
	return s.upgrade(ctx, KarpenterUpgrade, "Karpenter's rollback", due, func() error { return s.attempt.RollBackKarpenter(ctx, s.attempt.Config.Settings) })
}

// UpgradeKubernetes restarts the control plane as the release under test, on the same etcd data, through kubeadm on kind.
// It returns once the API server is ready and reports that version. The spec must need [KubernetesUpgrade], which starts it on the older release.
func (s *Scenario) UpgradeKubernetes(ctx context.Context) history.Mark {
	ginkgo.GinkgoHelper()
	due := s.attempt.Running().Kubernetes != s.attempt.Target.Kubernetes
	return s.upgrade(ctx, KubernetesUpgrade, "the upgrade of Kubernetes", due, func() error { return s.attempt.UpgradeKubernetes(ctx, s.attempt.Config.Settings) })
}

func (s *Scenario) upgrade(ctx context.Context, need Capability, what string, due bool, change func() error) history.Mark {
	ginkgo.GinkgoHelper()
	if !s.attempt.Declares(need) {
		s.must(mistake(what + " takes " + string(need) + " among its Needs"))
	}
	if !due {
		s.must(mistake(what + " is out of turn: that release runs already"))
	}
	s.now(ctx, what)
	s.must(change())
	return s.now(ctx, what)
}
