package e2e

import (
	"context"
	"errors"

	"github.com/onsi/ginkgo/v2"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
)

// UpgradeKarpenter applies the CRDs of the release under test and swaps the controller, through Helm on kind. It returns
// once the new one is ready and reports its version, with a mark after which all that Karpenter does is the new one's doing.
// The spec must need [KarpenterUpgrade], which starts it on the older release.
func (s *Scenario) UpgradeKarpenter(ctx context.Context) history.Mark {
	ginkgo.GinkgoHelper()
	return s.upgrade(ctx, KarpenterUpgrade, "Karpenter's upgrade", s.attempt.UpgradeKarpenter)
}

// RollBackKarpenter undoes [Scenario.UpgradeKarpenter]: first the controller, then the CRDs. Those that only the newer release has stay.
func (s *Scenario) RollBackKarpenter(ctx context.Context) history.Mark {
	ginkgo.GinkgoHelper()
	return s.upgrade(ctx, KarpenterUpgrade, "Karpenter's rollback", s.attempt.RollBackKarpenter)
}

// UpgradeKubernetes restarts the control plane as the release under test, on the same etcd data, while Karpenter runs on.
// It returns once the API server is ready and reports that version. The spec must need [KubernetesUpgrade], which starts it on the older release.
func (s *Scenario) UpgradeKubernetes(ctx context.Context) history.Mark {
	ginkgo.GinkgoHelper()
	return s.upgrade(ctx, KubernetesUpgrade, "the upgrade of Kubernetes", s.attempt.UpgradeKubernetes)
}

func (s *Scenario) upgrade(ctx context.Context, need Capability, what string, change func(context.Context) error) history.Mark {
	ginkgo.GinkgoHelper()
	if !s.attempt.Declares(need) {
		s.must(mistake(what + " takes " + string(need) + " among its Needs"))
	}
	s.now(ctx, what)
	err := change(ctx)
	if errors.Is(err, attempt.ErrOutOfTurn) {
		err = mistake(what + ": " + err.Error())
	}
	s.must(err)
	return s.now(ctx, what)
}
